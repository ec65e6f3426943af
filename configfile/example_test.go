package configfile_test

import (
	"fmt"
	"strings"

	"github.com/weir/weir"
	"github.com/weir/weir/configfile"
)

// A Spring application's file, most of which is for other things.
func ExampleLoad() {
	cfg := weir.DefaultConfig()
	report, err := configfile.Load(&cfg, "testdata/application.yml")
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(cfg.Brokers, cfg.BatchSize, cfg.Linger)
	fmt.Println("ignored:", report.Ignored)
	// Output:
	// [kafka.example.com:9092] 65536 20ms
	// ignored: [server.port spring.kafka.consumer.group-id]
}

func ExampleRead() {
	file := `
bootstrap.servers=kafka.example.com:9093
security.protocol=SASL_SSL
sasl.mechanism=SCRAM-SHA-512
sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required \
    username="orders" password="correct horse";
linger.ms=20
group.id=billing`

	cfg := weir.DefaultConfig()
	report, err := configfile.Read(&cfg, "client.properties", strings.NewReader(file))
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(cfg.Brokers, cfg.Linger, "ignored:", report.Ignored)
	fmt.Println(cfg.Settings()["sasl.jaas.config"])
	// Output:
	// [kafka.example.com:9093] 20ms ignored: [group.id]
	// org.apache.kafka.common.security.scram.ScramLoginModule required username="orders" password="[hidden]";
}

// weir cannot run a Java class, so this program sets Config.Partitioner itself.
func ExampleSkip() {
	file := `
partitioner.class=com.example.ByTenant
linger.ms=20`

	cfg := weir.DefaultConfig()
	report, err := configfile.Read(&cfg, "client.properties", strings.NewReader(file),
		configfile.Skip(func(s configfile.Setting) bool { return s.Name == "partitioner.class" }))
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(cfg.Linger, "ignored:", report.Ignored)
	// Output: 20ms ignored: [partitioner.class]
}
