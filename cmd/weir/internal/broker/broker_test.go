package broker

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/text/encoding/unicode"

	"github.com/weir/weir"
	"github.com/weir/weir/cmd/weir/internal/explain"
	"github.com/weir/weir/fault"
	"github.com/weir/weir/sim"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type rig struct {
	t      *testing.T
	ready  Event
	events chan Event
}

func start(t *testing.T, plan Plan) *rig {
	t.Helper()
	r := &rig{t: t, events: make(chan Event, 1000)}
	plan.Control, plan.Memory = "127.0.0.1:0", 8<<20
	b, err := Start(plan, func(e Event) { r.events <- e })
	must(t, err)
	t.Cleanup(b.Close)
	if r.ready = <-r.events; r.ready.Kind != KindReady {
		t.Fatalf("the first event is %+v", r.ready)
	}
	return r
}

// await passes over other events.
func (r *rig) await(text string) Event {
	r.t.Helper()
	for timeout := time.After(time.Minute); ; {
		select {
		case e := <-r.events:
			if strings.Contains(e.String(), text) {
				return e
			}
		case <-timeout:
			r.t.Fatalf("no event says %q", text)
		}
	}
}

func (r *rig) call(method, path, body string, change ...func(*http.Request)) (status int, answer string) {
	r.t.Helper()
	req, err := http.NewRequestWithContext(r.t.Context(), method, r.ready.Control+path, strings.NewReader(body))
	must(r.t, err)
	for _, apply := range change {
		apply(req)
	}
	resp, err := http.DefaultClient.Do(req)
	must(r.t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	must(r.t, err)
	return resp.StatusCode, string(text)
}

func (r *rig) post(path, body string) {
	r.t.Helper()
	if status, answer := r.call(http.MethodPost, path, body); status != http.StatusNoContent {
		r.t.Fatalf("%s: %d %s", body, status, answer)
	}
}

func (r *rig) send(topic string, opts ...kgo.Opt) error {
	r.t.Helper()
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(r.ready.Brokers...))...)
	must(r.t, err)
	defer client.Close()
	ctx, cancel := context.WithTimeout(r.t.Context(), time.Minute)
	defer cancel()
	return client.ProduceSync(ctx, &kgo.Record{Topic: topic, Value: make([]byte, 100)}).FirstErr()
}

func TestALostAnswerIsSeenAndSoIsItsRetry(t *testing.T) {
	for _, idempotent := range []bool{true, false} {
		t.Run(map[bool]string{true: "idempotent", false: "plain"}[idempotent], func(t *testing.T) {
			t.Parallel()
			r := start(t, Plan{AutoCreate: 1, Faults: []sim.TimedFault{{Fault: fault.StoreSilently()}}, Cluster: sim.Cluster{Topics: []sim.Topic{{Name: "t"}}}})
			cfg := weir.DefaultConfig(r.ready.Brokers...)
			must(t, errors.Join(cfg.Set("client.id", "shop"), cfg.Set("enable.idempotence", map[bool]string{true: "true", false: "false"}[idempotent])))
			producer, err := weir.New(cfg)
			must(t, err)
			must(t, producer.Produce(t.Context(), weir.Record{Topic: "t", Value: []byte("tea")}, nil))
			r.await(`"shop" at 127.0.0.1: 1 record in 1 batch, 1 stored, 1 stored but not acknowledged`)
			r.post("/inject", "heal\r\ncut\r\n")
			must(t, producer.Close(t.Context()))

			want := Client{ID: "shop", Host: "127.0.0.1", Requests: 2, Batches: 2, Records: 2, Stored: 2, Retries: 1, Duplicates: 1, Errors: map[string]int64{}}
			if idempotent {
				want.Idempotent, want.Stored, want.Deduplicated, want.Duplicates = true, 1, 1, 0
			}
			for r.await("2 batches").Clients[0].Unacknowledged > 0 {
				t.Log("the answer was still on its way")
			}
			var summary Event
			_, answer := r.call(http.MethodGet, "/clients", "")
			must(t, json.Unmarshal([]byte(answer), &summary))
			if want.Software = summary.Clients[0].Software; !reflect.DeepEqual(summary.Clients, []Client{want}) || !strings.HasPrefix(want.Software, "weir") {
				t.Errorf("got %+v, want %+v", summary.Clients, want)
			}
		})
	}
}

func TestControlRefusesMistakesAndPages(t *testing.T) {
	r := start(t, Plan{Cluster: sim.Cluster{Topics: []sim.Topic{{Name: "t"}}}})
	for _, c := range []struct {
		path, body string
		change     func(*http.Request)
		status     int
		says       string
	}{
		{"/inject", "", nil, 400, "the body is empty"},
		{"/inject?fault=refuse", "", nil, 400, "in the body"},
		{"/inject", "refuse\nrefuze", nil, 400, "did you mean refuse?"},
		{"/inject", "refuse\nlose-leader in u", nil, 400, `there is no topic "u"`},
		{"/inject", "pause 1s", nil, 400, "fault pause"},
		{"/heal", "on broker 1", nil, 400, "there is no broker 1"},
		{"/inject", strings.Repeat("refuse\n", maxBody), nil, 400, "too large"},
		{"/inject", "refuse", func(req *http.Request) { req.Method = http.MethodGet }, 405, ""},
		{"/inject", "refuse", func(req *http.Request) { req.Header.Set("Origin", "http://page.invalid") }, 403, ""},
		{"/inject", "refuse", func(req *http.Request) { req.Host = "page.invalid" }, 403, ""},
	} {
		if c.change == nil {
			c.change = func(*http.Request) {}
		}
		if status, answer := r.call(http.MethodPost, c.path, c.body, c.change); status != c.status || !strings.Contains(answer, c.says) {
			t.Errorf("%s %.30q: %d %s", c.path, c.body, status, answer)
		}
	}
	must(t, r.send("t")) // none of them took effect
	r.post("/inject", "error INVALID_RECORD")
	if err := r.send("t"); !errors.Is(err, kerr.InvalidRecord) {
		t.Errorf("got %v", err)
	}
	r.post("/heal", "")
	must(t, r.send("t"))
}

func TestAFileOfFaultsIsReadHoweverItWasSaved(t *testing.T) {
	const plan = "slow 1ms\nerror INVALID_RECORD\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(plan, "\n", "\r\n"))
	must(t, err)
	r := start(t, Plan{Cluster: sim.Cluster{Topics: []sim.Topic{{Name: "t"}}}})
	for _, body := range []string{"\ufeff" + plan, utf16, strings.ReplaceAll(plan, "\n", "\r"), "# refuse\n" + plan} {
		r.post("/inject", body)
		if err := r.send("t"); !errors.Is(err, kerr.InvalidRecord) {
			t.Errorf("%q: got %v", body, err)
		}
		r.post("/heal", "")
	}
}

func TestTheScheduleWaitsForAClient(t *testing.T) {
	scenario, err := sim.ReadScenario("test", strings.NewReader(`
version: 1
cluster:
  brokers: 2
  round-trip: 20ms
  topics:
    - {name: first}
    - {name: small, at: 1ms, partitions: 2, max-batch-bytes: 70}
    - {name: keyed, at: 1ms, compacted: true}
    - {name: small, at: 200ms, deleted: true}
    - {name: small, at: 210ms, partitions: 3, max-batch-bytes: 70}
traffic: [{topic: first}]
faults:
  - {at: 100ms, kind: pause, delay: 1s}
  - {at: 300ms, kind: cut}
`))
	must(t, err)
	var plan Plan
	plan.Adopt(scenario)
	r := start(t, plan)
	r.await(`"pause 1s" at 100ms is left out`)
	r.await("the schedule starts when")
	r.post("/heal", "")
	if e := <-r.events; e.Text != "heal" || len(r.ready.Brokers) != 2 {
		t.Fatalf("before any client: %+v", e)
	}
	asked := time.Now()
	must(t, r.send("first"))
	if took := time.Since(asked); took < 3*scenario.Cluster.RoundTrip {
		t.Errorf("versions, metadata and a record took only %v", took)
	}
	started := r.await("has started")
	r.await("topic small does not exist")
	r.await("topic small has 3 partitions")
	if cut := r.await("*** cut"); started.Time.Before(asked) || cut.Time.Sub(asked) < 300*time.Millisecond {
		t.Errorf("asked at %v, started at %v, cut at %v", asked, started.Time, cut.Time)
	}
	if small, keyed := r.send("small", kgo.ProducerBatchCompression(kgo.NoCompression())), r.send("keyed"); !errors.Is(small, kerr.MessageTooLarge) || !errors.Is(keyed, kerr.InvalidRecord) {
		t.Errorf("got %v and %v", small, keyed)
	}
}

func TestTheScheduleStartsAtOnceIfNoBrokerCouldAnswer(t *testing.T) {
	start(t, Plan{Faults: []sim.TimedFault{{Fault: fault.Refuse()}, {At: time.Millisecond, Fault: fault.Heal()}}}).await("*** heal")
}

func TestEveryBuiltInScenarioIsTaken(t *testing.T) {
	for _, name := range sim.Builtins() {
		scenario, err := sim.Builtin(name)
		must(t, err)
		plan := Plan{StartNow: true}
		plan.Adopt(scenario)
		for i := range plan.Faults {
			plan.Faults[i].At /= 1e4
		}
		plan.Faults = append(plan.Faults, sim.TimedFault{At: 50 * time.Millisecond, Fault: fault.Slow(time.Hour)})
		r := start(t, plan)
		for e := r.await(""); e.Text != "slow 1h0m0s"; e = r.await("") {
			if strings.Contains(e.Text, "failed") {
				t.Errorf("%s: %s", name, e.Text)
			}
		}
	}
}

func TestAnIncidentFromExplainIsPlayedToARealProducer(t *testing.T) {
	const message = "Expiring 1 record(s) for orders-2:200 ms has passed since batch creation"
	for _, c := range []struct{ cause, timeout, want string }{
		{"wrong-address", "200", "Expiring 1 record(s) for orders-2:"},
		{"broker-error", "60000", ""}, // the trouble ends after a second, so a longer timeout mends it
	} {
		t.Run(c.cause, func(t *testing.T) {
			t.Parallel()
			var log explain.Log
			must(t, log.Read("", strings.NewReader(message)))
			report := log.Report(nil)
			incident, err := report.Replay(c.cause)
			must(t, err)
			scenario, err := sim.ReadScenario("incident", bytes.NewReader(incident.File))
			must(t, err)
			var plan Plan
			plan.Adopt(scenario)
			r := start(t, plan)
			r.await("delivery.timeout.ms=200 ")
			r.await("for your client to send: at 0s, 1 record of 500 bytes to orders partition 2")

			cfg := weir.DefaultConfig(r.ready.Brokers...)
			must(t, cfg.Set("delivery.timeout.ms", c.timeout))
			producer, err := weir.New(cfg)
			must(t, err)
			results := make(chan weir.Result, 1)
			must(t, producer.Produce(t.Context(), weir.Record{Topic: "orders", Partition: weir.To(2)}, func(r weir.Result) { results <- r }))
			err = (<-results).Err
			_ = producer.Close(t.Context()) // its error is the record's
			if c.want != "" {
				if !errors.Is(err, weir.ErrExpired) || !strings.HasPrefix(err.Error(), c.want) {
					t.Errorf("got %v", err)
				}
				return
			}
			must(t, err)
			if seen := r.await("1 stored").Clients[0]; seen.Errors["NOT_ENOUGH_REPLICAS"] == 0 {
				t.Errorf("the record met no trouble: %+v", seen)
			}
		})
	}
}

func TestTheRemedyIsNotedWithoutSecrets(t *testing.T) {
	var plan Plan
	plan.Adopt(sim.Scenario{Remedy: sim.Remedy{Settings: map[string]string{"delivery.timeout.ms": "10000", "sasl.password": "secret"}}})
	if got, want := strings.Join(plan.Notes, "\n"), "the remedy, for a second run: delivery.timeout.ms=10000"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
