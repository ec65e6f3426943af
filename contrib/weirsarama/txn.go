package weirsarama

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/IBM/sarama"

	"github.com/weir/weir"
	"github.com/weir/weir/txn"
)

// The values of TxnStatus.
const (
	uninitialized = sarama.ProducerTxnFlagUninitialized
	ready         = sarama.ProducerTxnFlagReady
	inTransaction = sarama.ProducerTxnFlagInTransaction
	committing    = sarama.ProducerTxnFlagEndTransaction | sarama.ProducerTxnFlagCommittingTransaction
	aborting      = sarama.ProducerTxnFlagEndTransaction | sarama.ProducerTxnFlagAbortingTransaction
	abortable     = sarama.ProducerTxnFlagInError | sarama.ProducerTxnFlagAbortableError
	fatal         = sarama.ProducerTxnFlagInError | sarama.ProducerTxnFlagFatalError
)

// transactions keeps sarama's states around weir's transactions. It has a state of its own
// because in sarama any message that fails spoils the transaction, also one that weir never saw.
type transactions struct {
	weir            *weir.Producer // a transactional one is never replaced
	isTransactional bool
	callTimeout     time.Duration
	// settle calls a change of state between two messages, and returns once all before it have their results.
	settle func(change func())

	callMu   sync.Mutex // is held over each call, and guards the next two
	isClosed bool
	offsets  map[groupPartition]groupOffset // are sent with the commit, as sarama sends them

	mu      sync.Mutex // guards what follows; it is never held over a wait
	status  sarama.ProducerTxnStatusFlag
	lastErr error
	givenUp bool // the watch has aborted weir's last transaction
}

type groupPartition struct {
	group, topic string
	partition    int32
}

type groupOffset struct {
	group  weir.Group
	offset weir.Offset
}

func newTransactions(p *weir.Producer, conf *sarama.Config) *transactions {
	settings := conf.Producer.Transaction
	x := &transactions{
		weir: p, isTransactional: settings.ID != "", status: uninitialized, offsets: make(map[groupPartition]groupOffset),
		callTimeout: attempts(settings.Retry.Max, settings.Retry.Backoff) + min(conf.Net.ReadTimeout, forever),
	}
	if conf.Producer.Idempotent {
		x.status = ready
	}
	return x
}

// fencePredecessor does so at once, as sarama's constructor does. weir would wait for the first transaction.
func (x *transactions) fencePredecessor() error {
	if !x.isTransactional {
		return nil
	}
	if err := x.call(x.weir.BeginTransaction); err != nil {
		return err
	}
	return x.call(x.weir.AbortTransaction) // an empty one sends nothing
}

func (x *transactions) IsTransactional() bool { return x.isTransactional }

func (x *transactions) TxnStatus() sarama.ProducerTxnStatusFlag {
	status, _ := x.state()
	return status
}

func (x *transactions) state() (sarama.ProducerTxnStatusFlag, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.status, x.lastErr
}

// moveTo changes the status if it is one of these.
func (x *transactions) moveTo(status sarama.ProducerTxnStatusFlag, err error, from ...sarama.ProducerTxnStatusFlag) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if slices.Contains(from, x.status) {
		x.status, x.lastErr = status, err
	}
}

func (x *transactions) takesMessages() bool {
	return !x.isTransactional || x.TxnStatus() == inTransaction
}

// noteRefusal spoils the open transaction, if there is one, for a message that failed with err. It returns err.
//
// It is not for a message that takesMessages has turned away. That belongs to no transaction,
// and may come while a commit is in flight, whose outcome the status must still follow.
func (x *transactions) noteRefusal(err error) error {
	if x.isTransactional {
		x.moveTo(abortable, err, inTransaction, committing)
	}
	return err
}

// noteFailure is noteRefusal for an error of weir's. It returns the error that sarama would give.
func (x *transactions) noteFailure(err error) error {
	translated := saramaError(err)
	if x.isTransactional && isFatal(err, translated) {
		x.moveTo(fatal, translated, ready, inTransaction, committing, aborting, abortable)
	}
	return x.noteRefusal(translated)
}

func isFatal(err, translated error) bool {
	if failure, ok := errors.AsType[*weir.TransactionError](err); ok {
		return failure.Recovery == txn.Close
	}
	code, _ := errors.AsType[sarama.KError](translated)
	return slices.Contains([]sarama.KError{
		sarama.ErrProducerFenced, sarama.ErrClusterAuthorizationFailed, sarama.ErrTransactionalIDAuthorizationFailed,
		sarama.ErrUnsupportedVersion, sarama.ErrInvalidProducerIDMapping,
	}, code)
}

// giveUpIf fails the transaction's messages that have no result, which spoils it. Under the lock
// no commit can begin between the finding that some have stalled and the abort.
func (x *transactions) giveUpIf(isStalled func() bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if !isStalled() {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	cancel() // the abort goes on without a caller
	if err := x.weir.AbortTransaction(ctx); errors.Is(err, weir.ErrTransactionState) {
		return // a call of the program's is under way
	}
	if x.givenUp = true; x.status == inTransaction || x.status == committing {
		x.status, x.lastErr = abortable, sarama.ErrOutOfBrokers
	}
}

func (x *transactions) isGivenUp() bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.givenUp
}

// abort also succeeds if the watch's abort has already ended.
func (x *transactions) abort(ctx context.Context) error {
	err := x.weir.AbortTransaction(ctx)
	x.mu.Lock()
	defer x.mu.Unlock()
	if err == nil || x.givenUp && errors.Is(err, weir.ErrTransactionState) {
		x.givenUp = false
		return nil
	}
	return err
}

// call makes one of weir's calls. One that has only stopped waiting leaves the status, and may be made again.
func (x *transactions) call(do func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), x.callTimeout)
	defer cancel()
	err := do(ctx)
	switch failure, ok := errors.AsType[*weir.TransactionError](err); {
	case err == nil:
		return nil
	case errors.Is(err, weir.ErrTransactionState):
		return sarama.Wrap(sarama.ErrTransitionNotAllowed, err)
	case ok && failure.Recovery == txn.Retry:
		return saramaError(err)
	}
	return x.noteFailure(err)
}

// exclusively runs one of the program's calls.
func (x *transactions) exclusively(call func() error) error {
	x.callMu.Lock()
	defer x.callMu.Unlock()
	switch {
	case !x.isTransactional:
		return sarama.ErrNonTransactedProducer
	case x.isClosed:
		return sarama.ErrShuttingDown
	}
	return call()
}

// retire settles for the last time, after any call that is under way.
func (x *transactions) retire(change func()) {
	x.callMu.Lock()
	defer x.callMu.Unlock()
	x.isClosed = true
	x.settle(change)
}

func (x *transactions) BeginTxn() error {
	return x.exclusively(func() error {
		if x.TxnStatus() != ready {
			return sarama.ErrTransitionNotAllowed
		}
		x.settle(func() {}) // a message that was sent too early must not slip in
		if err := x.call(x.weir.BeginTransaction); err != nil {
			return err
		}
		clear(x.offsets)
		x.moveTo(inTransaction, nil, ready)
		return nil
	})
}

func (x *transactions) CommitTxn() error {
	return x.exclusively(func() error {
		x.settle(func() { x.moveTo(committing, nil, inTransaction) })
		return x.end(committing, x.commit)
	})
}

func (x *transactions) AbortTxn() error {
	return x.exclusively(func() error {
		wasCommitting := x.TxnStatus() == committing
		x.settle(func() { x.moveTo(aborting, nil, inTransaction, committing, abortable) })
		err := x.end(aborting, x.abort)
		if wasCommitting && errors.Is(err, sarama.ErrTransitionNotAllowed) {
			x.moveTo(committing, nil, aborting) // the commit was sent, and only another tells how it ended
		}
		return err
	})
}

func (x *transactions) end(ending sarama.ProducerTxnStatusFlag, do func(context.Context) error) error {
	if status, lastErr := x.state(); status != ending {
		return cmp.Or(lastErr, sarama.ErrTransitionNotAllowed)
	}
	if err := x.call(do); err != nil {
		return err
	}
	x.moveTo(ready, nil, ending)
	return nil
}

func (x *transactions) commit(ctx context.Context) error {
	byGroup := make(map[weir.Group][]weir.Offset)
	for _, o := range x.offsets {
		byGroup[o.group] = append(byGroup[o.group], o.offset)
	}
	for group, offsets := range byGroup {
		if err := x.weir.AddOffsets(ctx, group, offsets...); err != nil {
			return err
		}
	}
	clear(x.offsets) // a commit that is made again must not add them again
	return x.weir.CommitTransaction(ctx)
}

func (x *transactions) AddOffsetsToTxn(offsets map[string][]*sarama.PartitionOffsetMetadata, groupID string) error {
	return x.AddOffsetsToTxnWithGroupMetadata(offsets, sarama.NewConsumerGroupMetadata(groupID))
}

func (x *transactions) AddMessageToTxn(msg *sarama.ConsumerMessage, groupID string, metadata *string) error {
	return x.AddMessageToTxnWithGroupMetadata(msg, sarama.NewConsumerGroupMetadata(groupID), metadata)
}

func (x *transactions) AddMessageToTxnWithGroupMetadata(msg *sarama.ConsumerMessage, member *sarama.ConsumerGroupMetadata, metadata *string) error {
	next := &sarama.PartitionOffsetMetadata{Partition: msg.Partition, Offset: msg.Offset + 1, Metadata: metadata}
	return x.AddOffsetsToTxnWithGroupMetadata(map[string][]*sarama.PartitionOffsetMetadata{msg.Topic: {next}}, member)
}

func (x *transactions) AddOffsetsToTxnWithGroupMetadata(offsets map[string][]*sarama.PartitionOffsetMetadata, member *sarama.ConsumerGroupMetadata) error {
	return x.exclusively(func() error {
		if x.TxnStatus() != inTransaction {
			return sarama.ErrTransactionNotReady
		}
		group := weir.Group{ID: member.GroupID, MemberID: member.MemberID, Generation: member.GenerationID, InstanceID: orEmpty(member.GroupInstanceID)}
		for topic, partitions := range offsets {
			for _, o := range partitions {
				offset := weir.Offset{Topic: topic, Partition: o.Partition, Offset: o.Offset, LeaderEpoch: new(o.LeaderEpoch), Metadata: orEmpty(o.Metadata)}
				x.offsets[groupPartition{group.ID, topic, o.Partition}] = groupOffset{group, offset}
			}
		}
		return nil
	})
}

func orEmpty(s *string) string {
	if s == nil {
		return ""
	}
	return *s
}
