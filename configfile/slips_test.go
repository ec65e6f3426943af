package configfile_test

import "testing"

const springYAML = "---\nspring:\n  kafka:\n    client-id: shop\n"

func TestASlipOfSyntaxIsNamedAndLosesNoSetting(t *testing.T) {
	const text = " has text in place of settings"
	for file, says := range map[string]string{
		springYAML + "    producer:\n      acks:1":                                   "line 5: spring.kafka.producer" + text,
		springYAML + "    producer:\n      acks:\u00a01":                             "line 5: spring.kafka.producer" + text,
		springYAML + "    producer:\n      key-serializer=a.B\n      batch-size=1":   "line 5: spring.kafka.producer" + text,
		springYAML + "    security:\n      protocol:SSL":                             "line 5: spring.kafka.security" + text,
		springYAML + "    ssl:\n      key-password:s3cr":                             "line 5: spring.kafka.ssl asks for TLS",
		springYAML + "    properties:\n      - a=b\n      - linger.ms=25":            "line 5: spring.kafka.properties" + text,
		"---\nspring.cloud.stream.kafka.binder.configuration:\n  linger.ms = 25":     "binder.configuration" + text,
		"---\nquarkus.http.port: 1\nkafka:\n  acks:1":                                "line 3: kafka" + text,
		springYAML + "    producer:\n    \u00a0\u00a0acks: 1":                        "line 6: this line has a no-break space",
		"---\nacks:\u00a01\nlinger.ms: 2":                                            "line 2: this line has a no-break space",
		springYAML + "```":                                                           "line 5: this line is Markdown's",
		springYAML + "    producer:\n      acks: 1\n     retries: s3cr\n    jaas: 1": "line 7: this is not valid YAML",
		"---\nacks=1\nsasl.password=s3cr":                                            "ends in .properties",
		"# application.yml.txt\nspring:\n  kafka:\n    client-id: a":                 "line 2: this looks like YAML",
		"---\ntopics:\n  audit-2:\n    linger.ms: 1":                                 "has the form topics[NAME].SETTING",
		"```properties\nacks=1\n```":                                                 "line 1: this line is Markdown's",
		"```json\n{\n\"acks\": 1\n}\n```":                                            "line 2: weir does not read JSON",
		"// orders\n{\"acks\": 1}":                                                   "line 2: weir does not read JSON",
		"; orders\n[kafka]\nacks=1":                                                  "line 2: weir does not read JSON, INI",
		"topic.audit.linger.ms=1":                                                    "has the form topics[NAME].SETTING",
		"acks=1\n;sasl.password=s3cr":                                                "line 2: this is no setting: a comment starts with #",
		"acks=1\n// linger.ms=1":                                                     "line 2: this is no setting: a comment starts with #",
	} {
		t.Run(file, func(t *testing.T) {
			_, _, err := load(file)
			wantError(t, err, says)
		})
	}
}

func TestWhatOnlyLooksLikeASlipIsRead(t *testing.T) {
	checkFiles(t, []fileCase{
		{text: springYAML + "    properties:\n      [linger.ms]: 25", want: "linger.ms=25"},
		{text: springYAML + "    bootstrap-servers:\n      brokers:9092", want: "bootstrap.servers=brokers:9092"},
		{text: springYAML + "    consumer:\n      properties:\n        retries=1\napp.kafka: retries=3\nkafka: host:9092\nmotto: a:\u00a0b", want: "client.id=shop"},
		{text: "client.id:\n  acks: 1", want: "client.id= acks=1"},
		{text: "client.id=pod#1", want: "client.id=pod#1"},
	})
}

func TestAValueThatJavaReadsOtherwiseThanItLooksIsWarnedOf(t *testing.T) {
	checkFiles(t, []fileCase{
		{"client.id=orders # in production", "", "client.id part"},
		{`transactional.id="t"`, `transactional.id="t"`, "transactional.id quotes"},
		{"security.protocol=SSL\n" + `ssl.truststore.location=C:\kafka\ca.jks`, "ssl.truststore.location=C:kafkaca.jks", "backslashes"},
		{text: "security.protocol=SSL\n" + `ssl.truststore.location=C:\\kafka\\ca.jks`, want: `ssl.truststore.location=C:\kafka\ca.jks`},
	})
}
