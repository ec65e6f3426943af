package explain

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir/weir/cmd/weir/internal/explain/field"
	"github.com/weir/weir/cmd/weir/internal/explain/scan"
	"github.com/weir/weir/cmd/weir/internal/explain/wording"
)

// A clue is something else in a log that bears on the cause of a failure.
type clue struct {
	text     string
	suspects []*suspect // the likeliest first
	against  []*suspect
	// circumstance says that it is no trouble in itself, and so weighs little.
	circumstance bool
}

// A broker's answer of any kind shows that the way to the cluster is open, and an answer
// to a write that the leader's address is right too.
var (
	notReached       = []*suspect{noBootstrap, tlsMismatch, badCertificate, loginFailure, wrongVersion}
	leaderNotReached = append([]*suspect{wrongAddress}, notReached...)
)

var (
	bootstrapFailed = &clue{text: "a bootstrap address could not be reached", suspects: []*suspect{noBootstrap}}
	bootstrapHungUp = &clue{text: "a bootstrap connection failed or was closed", suspects: []*suspect{noBootstrap, tlsMismatch, loginFailure}}
	brokerFailed    = &clue{text: "an address that the cluster gave could not be reached", suspects: []*suspect{wrongAddress, leaderDown}}
	brokerMisnamed  = &clue{text: "the cluster gave an address that seems to be local, or not to resolve", suspects: []*suspect{wrongAddress}}
	listenerMissing = &clue{text: "a leader lacked the listener that the client uses", suspects: []*suspect{wrongAddress, leaderDown}}
	dialFailed      = &clue{text: "a connection failed", suspects: []*suspect{noBootstrap, wrongAddress, leaderDown}}
	metadataFailed  = &clue{text: "a client could not get what it asked of the cluster", suspects: []*suspect{noBootstrap, wrongAddress, tlsMismatch, loginFailure}}
	allBrokersDown  = &clue{text: "the client had no connection to any broker", suspects: []*suspect{noBootstrap, leaderDown, wrongAddress, tlsMismatch, loginFailure}}

	closedAtOnce   = &clue{text: "a connection was accepted, and closed before its first answer", suspects: []*suspect{tlsMismatch, loginFailure, wrongVersion, leaderDown}}
	closedSoon     = &clue{text: "a connection was closed within a minute of its start", suspects: []*suspect{loginFailure, leaderDown, wrongVersion}}
	closedLater    = &clue{text: "a connection that had worked was closed or reset", suspects: []*suspect{idleConnection, leaderDown}, against: notReached}
	reset          = &clue{text: "a connection was closed or reset", suspects: []*suspect{idleConnection, leaderDown, tlsMismatch, loginFailure}}
	connectionLost = &clue{text: "a connection failed or ended with an error", suspects: []*suspect{leaderDown, idleConnection, tlsMismatch, loginFailure}}
	tlsFailed      = &clue{text: "a TLS handshake failed", suspects: []*suspect{badCertificate, tlsMismatch}}
	tlsOneSided    = &clue{text: "only one side seems to use TLS", suspects: []*suspect{tlsMismatch}}
	tlsUntrusted   = &clue{text: "a certificate was refused or missing", suspects: []*suspect{badCertificate}}
	loginFailed    = &clue{text: "a login failed, or seems to be missing", suspects: []*suspect{loginFailure}}
	unreadable     = &clue{text: "a request or an answer could not be read", suspects: []*suspect{wrongVersion, tlsMismatch, loginFailure}}
	versionWrong   = &clue{text: "the client and a broker did not agree on a version", suspects: []*suspect{wrongVersion}}

	unanswered   = &clue{text: "a request got no answer", suspects: []*suspect{idleConnection, silentBroker, leaderDown}, against: leaderNotReached}
	timedOut     = &clue{text: "a request or a call timed out", suspects: []*suspect{silentBroker, idleConnection, slowReplicas, noBootstrap, wrongAddress}}
	answeredLate = &clue{text: "a broker answered that it had run out of time", suspects: []*suspect{slowReplicas}, against: append([]*suspect{idleConnection}, leaderNotReached...)}
	stillQueued  = &clue{text: "a request timed out before it could be sent", suspects: []*suspect{backlog, silentBroker}, against: leaderNotReached}
	// librdkafka gives a request only the time that its first message has left.
	littleTimeLeft = &clue{text: "a request timed out soon after it was sent, so its messages may have spent their time in the queue", suspects: []*suspect{backlog}, against: leaderNotReached}
	slowAnswers    = &clue{text: "a broker's answers took a second or more on average", suspects: []*suspect{silentBroker, backlog}, against: append([]*suspect{idleConnection}, leaderNotReached...)}

	replicasMissing    = &clue{text: "a broker had too few in-sync replicas", suspects: []*suspect{fewReplicas}, against: leaderNotReached}
	notLeader          = &clue{text: "a broker was not the leader", suspects: []*suspect{staleRouting, leaderDown}, against: leaderNotReached}
	epochsDiffer       = &clue{text: "the client and a broker differed on a leader's epoch", suspects: notLeader.suspects, against: leaderNotReached}
	brokerAway         = &clue{text: "a broker or a replica was not available", suspects: []*suspect{leaderDown, noLeader, noBootstrap}}
	diskFailed         = &clue{text: "a broker reported an error of its storage", suspects: []*suspect{diskFull}, against: leaderNotReached}
	leaderMissing      = &clue{text: "the client found no leader for a partition", suspects: []*suspect{noLeader}, against: notReached}
	topicMissing       = &clue{text: "the cluster did not know a topic or partition", suspects: []*suspect{unknownTopic}, against: notReached}
	partitionMissing   = &clue{text: "a broker did not have a partition that the cluster had said it led", suspects: []*suspect{unknownTopic, leaderDown, staleRouting}, against: leaderNotReached}
	coordinatorMissing = &clue{text: "a coordinator was not ready, or had moved", suspects: []*suspect{noCoordinator}, against: notReached}
	noProducerID       = &clue{text: "the client got no producer ID", suspects: []*suspect{noCoordinator, noBootstrap, noIdempotentACL}}
	overQuota          = &clue{text: "a broker imposed a pause under a quota", suspects: []*suspect{throttled}, against: leaderNotReached}
	starved            = &clue{text: "the process ran out of memory", suspects: []*suspect{paused}, circumstance: true}

	topicWasMissing    = &clue{text: "the cluster did not know a topic or partition, but only before the expiry", suspects: []*suspect{unknownTopic}, against: notReached, circumstance: true}
	clusterAnswered    = &clue{text: "the cluster had answered", against: notReached, circumstance: true}
	plaintextOnTLSPort = &clue{text: "security.protocol is PLAINTEXT, and the address is of a kind that usually needs TLS", suspects: []*suspect{tlsMismatch}, circumstance: true}
	eventHubs          = &clue{text: "the broker is Azure Event Hubs, which drops connections after 4 idle minutes", suspects: []*suspect{idleConnection}, against: []*suspect{wrongAddress}, circumstance: true}
	serverless         = &clue{text: "the program is a serverless function, which is frozen between calls", suspects: []*suspect{paused, idleConnection}, circumstance: true}
)

func hints(c *clue) func(*Log, *scan.Match) {
	return func(l *Log, m *scan.Match) { l.addClue(c, m) }
}

// errorClues has the errors of the protocol after which a client tries again, or that concern no one record.
func errorClues() map[*kerr.Error]func(*Log, *scan.Match) {
	return map[*kerr.Error]func(*Log, *scan.Match){
		kerr.UnknownTopicOrPartition: takeUnknownTopic, kerr.UnknownTopicID: takeUnknownTopic,
		kerr.LeaderNotAvailable: hints(leaderMissing), kerr.ListenerNotFound: hints(listenerMissing),
		kerr.NotLeaderForPartition: hints(notLeader), kerr.FencedLeaderEpoch: hints(epochsDiffer), kerr.UnknownLeaderEpoch: hints(epochsDiffer),
		kerr.BrokerNotAvailable: hints(brokerAway), kerr.ReplicaNotAvailable: hints(brokerAway),
		kerr.NotEnoughReplicas: hints(replicasMissing), kerr.KafkaStorageError: hints(diskFailed), kerr.ThrottlingQuotaExceeded: hints(overQuota),
		kerr.RequestTimedOut: hints(timedOut), kerr.NetworkException: hints(unanswered),
		kerr.CoordinatorLoadInProgress: takeCoordinator, kerr.CoordinatorNotAvailable: takeCoordinator, kerr.NotCoordinator: takeCoordinator,
		kerr.SaslAuthenticationFailed: hints(loginFailed), kerr.UnsupportedSaslMechanism: hints(loginFailed), kerr.IllegalSaslState: hints(loginFailed),
		kerr.UnsupportedVersion: hints(versionWrong),
	}
}

func cluePhrases() []phrase {
	all := slices.Concat(
		worded(wording.DialFailed, func(l *Log, m *scan.Match) { l.addClue(whichDialFailed(m.Around()), m) }),
		worded(wording.TopicMissing, takeUnknownTopic), worded(wording.CoordinatorMissing, takeCoordinator),
		[]phrase{
			newPhrase(`Disconnected(?:: [a-zA-Z0-9: ]{0,60}?)? \(after \d+ ms in state`, takeDisconnect),
			newPhrase(`Receive failed: [^()]{0,80}\(after \d+ ms in state`, takeDisconnect),
			newPhrase(`Cancelled in-flight (?P<api>[A-Z_]+) request with correlation id \d+ due to node -?\d+ being disconnected`+
				`(?: \([^()]*?elapsed time since send: (?P<sent>\d+) ms(?:, throttle time: (?P<throttle>\d+) ms)?, request timeout: (?P<limit>\d+) ms\))?`, takeCancelled),
			newPhrase(`Timed out [1-9]\d* in-flight,`, takeTimedOutCount),
		},
	)
	for _, c := range []struct {
		*clue
		words []wording.Phrase
	}{
		{dialFailed, wording.TransportFailed}, {bootstrapFailed, wording.BootstrapFailed}, {bootstrapHungUp, wording.BootstrapHungUp},
		{allBrokersDown, wording.AllBrokersDown}, {metadataFailed, wording.MetadataFailed},
		{closedAtOnce, wording.ClosedAtOnce}, {reset, wording.Reset}, {connectionLost, wording.ConnectionLost},
		{tlsFailed, wording.TLSFailed}, {tlsOneSided, wording.TLSOneSided}, {tlsUntrusted, wording.TLSUntrusted},
		{loginFailed, wording.LoginFailed}, {versionWrong, wording.VersionWrong}, {unreadable, wording.Unreadable},
		{unanswered, wording.Unanswered}, {timedOut, wording.TimedOut}, {stillQueued, wording.StillQueued}, {slowAnswers, wording.SlowAnswers},
		{replicasMissing, wording.ReplicasMissing}, {leaderMissing, wording.LeaderMissing}, {noProducerID, wording.NoProducerID},
		{overQuota, wording.OverQuota}, {starved, wording.Starved}, {clusterAnswered, wording.Answered},
	} {
		all = append(all, worded(c.words, hints(c.clue))...)
	}
	// These stand within other messages.
	for expression, c := range map[string]*clue{
		`servicebus\.windows\.net`: eventHubs, `/var/task/`: serverless, `lambdainternal\.`: serverless,
		`available brokers to talk to(?: \([^()]*\))?[:,(] (?:unexpected )?EOF`: closedAtOnce,
	} {
		all = append(all, overlapping(expression, hints(c)))
	}
	return all
}

var (
	// Java numbers bootstrap addresses from -1 down, librdkafka and kafka-python say bootstrap, and the others seed.
	bootstrapNode = regexp.MustCompile(`(?:node|id:) -\d|[/=]bootstrap\b|\bseed[_ ](?:\d|broker)|out of available brokers|Unable connect to "`)
	brokerNode    = regexp.MustCompile(`(?:node|id:?) \d+[ :]|:\d+/\d+\b|broker["']?[=:] ?["']?\d+["', ]|node_id=\d|NodeNotReadyError: \d|` +
		`producer/broker/\d|broker, reconnecting|\(\*Client\)\.Produce|Failed to produce message|Kafka write errors`)
	misnamed = regexp.MustCompile(`localhost|127\.0\.[01]\.1\b|\[::1\]|Error connecting to node|Failed to resolve|no such host|DNS lookup failed|getaddrinfo|not known|UnknownHost`)
)

// whichDialFailed tells a bootstrap address from one that the cluster gave.
func whichDialFailed(line string) *clue {
	switch {
	case strings.Contains(line, "is TLS mis"):
		return tlsOneSided
	case strings.Contains(line, "tls: "):
		return tlsFailed
	case bootstrapNode.MatchString(line):
		return bootstrapFailed
	case !brokerNode.MatchString(line):
		return dialFailed
	case misnamed.MatchString(line):
		return brokerMisnamed
	}
	return brokerFailed
}

// takeCancelled reads what Java says of each request on a connection that has ended.
func takeCancelled(l *Log, m *scan.Match) {
	switch sent, limit := field.Whole(m.Group("sent")), field.Whole(m.Group("limit")); {
	case field.Whole(m.Group("throttle")) > 0:
		l.addClue(overQuota, m)
	case m.Group("api") == "API_VERSIONS" && (sent < limit || limit == 0):
		l.addClue(closedAtOnce, m)
	case m.Group("api") == "FETCH":
	case m.Group("api") != "PRODUCE":
		l.addClue(connectionLost, m)
	case sent < limit:
		l.addClue(closedLater, m)
	default:
		l.addClue(unanswered, m)
	}
}

var inProduceResponse = regexp.MustCompile(`produce re(?:sponse|quest)`)

// takeUnknownTopic minds that a write goes only to a partition of the metadata, and that a broker that is starting has none yet.
func takeUnknownTopic(l *Log, m *scan.Match) {
	if inProduceResponse.MatchString(m.Around()) {
		l.addClue(partitionMissing, m)
	} else {
		l.addClue(topicMissing, m)
	}
}

// takeCoordinator passes over a group's coordinator, which healthy consumers lose and find again.
func takeCoordinator(l *Log, m *scan.Match) {
	if !field.OfGroup(m.Around()) {
		l.addClue(coordinatorMissing, m)
	}
}

// takeTimedOutCount reads librdkafka's sum of the lines before it, which say more if they are there.
func takeTimedOutCount(l *Log, m *scan.Match) {
	if !slices.ContainsFunc(l.clues, func(seen *seenClue) bool { return seen.clue == littleTimeLeft }) {
		l.addClue(unanswered, m)
	}
}

type seenClue struct {
	*clue
	first, last Place
	example     string
	lines       int64
	ofItsOwn    bool // it has words of its own, and is not only what a failure shows
}

func (l *Log) addClue(c *clue, m *scan.Match) {
	l.noteClue(c, m.Words(), m.Row().Place).ofItsOwn = true
}

// noteClue keeps only the phrase: the rest of a line may be a record or a secret.
func (l *Log) noteClue(c *clue, words string, place Place) *seenClue {
	i := slices.IndexFunc(l.clues, func(seen *seenClue) bool { return seen.clue == c })
	if i < 0 {
		i, l.clues = len(l.clues), append(l.clues, &seenClue{clue: c, first: place, example: words})
	}
	seen := l.clues[i]
	if seen.last != place {
		seen.last = place
		seen.lines++
	}
	return seen
}

func (l *Log) relevantClues() []*seenClue {
	clues := slices.Clone(l.clues)
	// A line that names the address is often followed by one that only has the system's error.
	if slices.ContainsFunc(clues, func(c *seenClue) bool {
		return c.clue == bootstrapFailed || c.clue == brokerFailed || c.clue == brokerMisnamed
	}) {
		clues = slices.DeleteFunc(clues, func(c *seenClue) bool { return c.clue == dialFailed })
	}
	// Clients say that a connection ended whatever the reason was, so it counts only if nothing else does.
	isLost := func(c *seenClue) bool { return c.clue == connectionLost }
	if len(l.groups) > 0 || slices.ContainsFunc(clues, func(c *seenClue) bool { return c.isTrouble() && !isLost(c) }) {
		return slices.DeleteFunc(clues, isLost)
	}
	return clues
}

// givenABatch weighs the clues for a batch of Java's that expired at a place. Java makes a batch only for a
// partition that it knows, and warns of a missing topic for as long as that lasts. So warnings that had ceased
// by then are most likely from a start at which the topic was being created.
func givenABatch(clues []*seenClue, expiry Place) []*seenClue {
	clues = slices.Clone(clues)
	for i, c := range clues {
		if c.clue == topicMissing && c.last.Input == expiry.Input && c.last.Line < expiry.Line {
			clues[i] = &seenClue{clue: topicWasMissing, first: c.first}
		}
	}
	return clues
}

func (c *seenClue) isTrouble() bool { return !c.circumstance }

func pointers(clues []*seenClue) (all []pointer) {
	for _, c := range clues {
		weight := clueWeight
		switch {
		case c.circumstance:
			weight = 2 * patternWeight
		case len(c.suspects) == 1:
			weight *= 2
		}
		// What went right at one time may have gone wrong at another, so it weighs less than trouble does.
		all = append(all, pointer{fmt.Sprintf("%s (%v)", c.text, c.first), weight, c.suspects}, pointer{"", -2 * patternWeight, c.against})
	}
	return all
}
