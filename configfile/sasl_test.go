package configfile_test

import (
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/testcluster"
	"github.com/weir/weir/weirtest"
)

const (
	withSASL  = "security.protocol=sasl_plaintext\n"
	jaas      = "sasl.jaas.config=org.apache.kafka.common.security."
	oauthJAAS = jaas + "oauthbearer.OAuthBearerLoginModule required "
)

func TestCredentialsReachTheLoginWhole(t *testing.T) {
	t.Setenv("AWS_ACCESS_KEY_ID", "FROMENV")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "s3cr")
	tokenFile := "sasl.oauthbearer.token.endpoint.url=file:" + filepath.ToSlash(saved(t, []byte("a.b.c\n")))
	for text, want := range map[string]string{
		jaas + `plain.PlainLoginModule   required username='$User' password='a/b+c==;d#"e';`:   `PLAIN |$User|a/b+c==;d#"e`,
		jaas + `plain.PlainLoginModule required username\=u password\="a\\"b\\\\c<d>"`:         `PLAIN |u|a"b\c<d>`,
		jaas + "plain.PlainLoginModule required username=u password=old;\nsasl.password=new":   "PLAIN |u|new",
		"sasl.password=old\n" + jaas + "plain.PlainLoginModule required username=u password=p": "PLAIN |u|p",
		"sasl.mechanisms=plain\nsasl.username=DOMAIN\\user\nsasl.password=a=b\\":               `PLAIN |DOMAIN\user|a=b\`,

		"sasl.mechanism=SCRAM-SHA-256\nsasl.username=u\nsasl.password=p":                                                  "SCRAM-SHA-256 n,,n=u,r=",
		"sasl.mechanism=SCRAM-SHA-512\n" + jaas + "scram.ScramLoginModule required username=u password=p tokenauth=true;": ",tokenauth=true",

		oauthJAAS + "extension_pool='p1';\n" + tokenFile:                                     "OAUTHBEARER n,,|auth=Bearer a.b.c|pool=p1||",
		"sasl.mechanism=OAUTHBEARER\nsasl.oauthbearer.extensions=a=1,b=2\n" + tokenFile:      "|a=1|b=2||",
		"sasl.jaas.config=software.amazon.msk.auth.iam.IAMLoginModule required;":             `"x-amz-credential":"FROMENV/`,
		"sasl.mechanism=AWS_MSK_IAM\nsasl.aws.access.key.id=K\nsasl.aws.secret.access.key=s": `"x-amz-credential":"K/`,
	} {
		if got := firstMessage(t, withSASL, text); !strings.Contains(got, want) || strings.HasPrefix(want, "PLAIN") && got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestUnsignedTokensNameTheirSubject(t *testing.T) {
	for _, text := range []string{
		oauthJAAS + `unsecuredLoginStringClaim_sub="dev";`,
		"sasl.mechanism=OAUTHBEARER\nenable.sasl.oauthbearer.unsecure.jwt=true\nsasl.oauthbearer.config=principal=dev lifeSeconds=60",
	} {
		claims := must(base64.RawURLEncoding.DecodeString(strings.Split(firstMessage(t, withSASL, text), ".")[1]))
		if !strings.Contains(string(claims), `"sub":"dev"`) {
			t.Errorf("%s: got %s", text, claims)
		}
	}
}

func TestALoginThatCannotWorkIsRefused(t *testing.T) {
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	for text, says := range map[string]string{
		"sasl.username=u\nsasl.password=s3cr":                                 "sasl.password is set, but security.protocol is not",
		withSASL + "sasl.username=u\nsasl.password=s3cr":                      "sasl.mechanism is not set",
		withSASL + "sasl.mechanism=PLAIN\nsasl.password=s3cr":                 "needs sasl.username and sasl.password",
		withSASL + "sasl.mechanism=PLAIN\n" + oauthJAAS + "clientSecret=s3cr": "is for OAUTHBEARER",
		withSASL + oauthJAAS:                    "needs sasl.oauthbearer.token.endpoint.url",
		withSASL + "sasl.mechanism=AWS_MSK_IAM": "needs AWS_ACCESS_KEY_ID",

		withSASL + oauthJAAS + "\nsasl.oauthbearer.token.endpoint.url=https://u:s3cr@login.invalid": "clientId and clientSecret",
		"sasl.oauthbearer.token.endpoint.url=login.invalid/?s3cr":                                   "want a URL",
	} {
		_, err := resolve(text)
		wantError(t, err, says)
	}
	for text, says := range map[string]string{
		"security.protocol=SSL":         "security.protocol is SSL, but Config.SASL is set",
		withSASL + "sasl.password=s3cr": "sasl.password is set, and so is Config.SASL",
	} {
		cfg, _, _ := load(text)
		cfg.SASL = plain.Auth{}.AsMechanism()
		_, err := weir.New(cfg)
		wantError(t, err, says)
	}
}

func endpointLines(url, secret string) string {
	return fmt.Sprintf("%ssasl.oauthbearer.token.endpoint.url=%s\n%sclientId='orders' clientSecret='%s' scope='kafka write';", withSASL, url, oauthJAAS, secret)
}

func TestTokensAreFetchedAndKeptWhileTheyLast(t *testing.T) {
	for lifetime, want := range map[string]string{`3600`: "token1", `"3600"`: "token1", `0`: "token2"} {
		var issued atomic.Int64
		endpoint := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			id, secret, _ := r.BasicAuth()
			if got := fmt.Sprintln(id, secret, r.PostFormValue("grant_type"), r.PostFormValue("scope")); got != "orders a+b client_credentials kafka write\n" {
				t.Errorf("the endpoint got %s", got)
			}
			fmt.Fprintf(w, `{"access_token": "token%d", "expires_in": %s}`, issued.Add(1), lifetime)
		}))
		defer endpoint.Close()
		authority := saved(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: endpoint.Certificate().Raw}))
		mechanism := must(resolve(endpointLines(endpoint.URL, "a+b"), "https.ca.location="+authority)).SASL
		for _, want := range []string{"token1", want} {
			if _, message, err := mechanism.Authenticate(t.Context(), ""); !strings.Contains(string(message), "Bearer "+want) {
				t.Errorf("with a lifetime of %s: got %q, %v; want %s", lifetime, message, err, want)
			}
		}
	}
}

func TestARefusalByTheEndpointReachesTheRecord(t *testing.T) {
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/refuses":
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprint(w, `{"error": "invalid_client", "error_description": "s3cr is wrong"}`)
		case "/redirects":
			http.Redirect(w, r, "/refuses", http.StatusTemporaryRedirect)
		default:
			fmt.Fprint(w, "<html>s3cr")
		}
	}))
	defer endpoint.Close()
	cluster := weirtest.New(t, testcluster.With(func(c *testcluster.Config) { c.SASL = &testcluster.SASL{Mechanisms: []string{"OAUTHBEARER"}} }))
	for path, says := range map[string]string{"/refuses": "401 Unauthorized: invalid_client", "/redirects": "307", "/?key=s3cr": "not JSON"} {
		cfg, _, err := load(endpointLines(endpoint.URL+path, "s3cr") + "\ndelivery.timeout.ms=500")
		if err != nil {
			t.Fatal(err)
		}
		_, sending, _ := cfg.Parts()
		_, _, err = sending.SASL.Authenticate(t.Context(), "")
		wantError(t, err, says)
		if path == "/refuses" {
			cfg.Brokers, cfg.Dial = cluster.Config().Brokers, cluster.Config().Dial
			_, err = cluster.NewProducer(cfg).ProduceSync(t.Context(), weir.Record{Topic: "t"})
			wantError(t, err, says)
		}
	}
}
