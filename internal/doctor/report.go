package doctor

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// A Report is the result of all checks. Its JSON form is that of weir doctor --json.
type Report struct {
	Faults   int       `json:"faults"`
	Warnings int       `json:"warnings"`
	Findings []Finding `json:"findings"`
}

// A Finding is the result of one check. Its text may hold a broker's words, unescaped.
type Finding struct {
	Check   Check  `json:"check"`
	Status  Status `json:"status"`
	Subject string `json:"subject,omitempty"` // an address or a topic
	Message string `json:"message"`
	Advice  string `json:"advice,omitempty"` // what to change, unless the status is OK
	// RoundTripMillis is the median time of a request that gives the broker no work.
	RoundTripMillis float64 `json:"round_trip_ms,omitempty"`
}

// A Status says how much a finding matters.
type Status string

// The statuses.
const (
	OK      Status = "ok"
	Skipped Status = "skipped" // the check could not be made
	Warning Status = "warning" // records get through, but at a risk or a cost
	Fault   Status = "fault"   // records will fail
)

// A Check is a thing that is looked at.
type Check string

// The checks.
const (
	CheckSettings    Check = "settings"
	CheckLookup      Check = "lookup"
	CheckConnection  Check = "connection"
	CheckTLS         Check = "tls"
	CheckLogin       Check = "login"
	CheckCluster     Check = "cluster"
	CheckBroker      Check = "broker"
	CheckIdempotence Check = "idempotence"
	CheckTopic       Check = "topic"
	CheckPermission  Check = "permission"
	CheckLeaders     Check = "leaders"
	CheckReplicas    Check = "replicas"
	CheckSize        Check = "size"
)

// notes are the findings on one subject.
type notes struct {
	subject  string
	findings []Finding
}

func (n *notes) add(status Status, check Check, message, advice string) {
	n.findings = append(n.findings, Finding{Check: check, Status: status, Subject: n.subject, Message: message, Advice: advice})
}

func (n *notes) ok(check Check, format string, args ...any) {
	n.add(OK, check, fmt.Sprintf(format, args...), "")
}

func (n *notes) last() *Finding { return &n.findings[len(n.findings)-1] }

func (r *Report) add(findings ...Finding) {
	for _, f := range findings {
		switch f.Status {
		case Fault:
			r.Faults++
		case Warning:
			r.Warnings++
		}
	}
	r.Findings = append(r.Findings, findings...)
}

// some lists the first few of what may be thousands.
func some[T any](items []T) string {
	const shown = 8
	var words []string
	for _, item := range items[:min(len(items), shown)] {
		words = append(words, fmt.Sprint(item))
	}
	if len(items) > shown {
		words = append(words, fmt.Sprintf("and %d more", len(items)-shown))
	}
	return strings.Join(words, ", ")
}

func partitions(numbers []int32) string {
	slices.Sort(numbers)
	return "partition(s) " + some(numbers)
}

func rounded(d time.Duration) time.Duration {
	if d < 10*time.Millisecond {
		return d.Round(10 * time.Microsecond)
	}
	return d.Round(time.Millisecond)
}
