package weirkgo

import (
	"context"
	"errors"
	"regexp"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir"
	"github.com/weir/weir/accumulator"
)

// A translatedError is one of weir's, together with the one that franz-go gives in its place.
type translatedError struct{ franz, weir error }

func (e *translatedError) Error() string   { return e.franz.Error() + ": " + e.weir.Error() }
func (e *translatedError) Unwrap() []error { return []error{e.franz, e.weir} }

// refusalError translates the error for a record that weir did not accept.
func refusalError(ctx context.Context, topic string, err error) error {
	switch {
	case errors.Is(err, weir.ErrClosed):
		return kgo.ErrClientClosed
	case errors.Is(err, ctx.Err()):
		return ctx.Err()
	case errors.Is(err, weir.ErrExpired):
		return context.DeadlineExceeded
	case errors.Is(err, weir.ErrBufferFull):
		return kgo.ErrMaxBuffered
	case errors.Is(err, weir.ErrRecordTooLarge):
		return &translatedError{kerr.MessageTooLarge, err}
	case isInvalidTopic(topic, err):
		return &translatedError{kerr.InvalidTopicException, err}
	}
	return err
}

// deliveryError translates the error in a result. contextErr is that of the record's context.
func deliveryError(err, contextErr error, retries int) error {
	failure, _ := errors.AsType[*weir.DeliveryError](err)
	_, hasCode := errors.AsType[*kerr.Error](err)
	var franz error
	switch {
	case failure.OwnDeadline:
		franz = context.DeadlineExceeded
	case failure.Cause == weir.CauseCanceled && contextErr != nil:
		franz = contextErr
	case failure.Cause == weir.CauseCanceled, failure.Cause == weir.CauseClosed: // only Close purges a record that is wanted
		franz = kgo.ErrClientClosed
	case failure.Cause == weir.CauseUnknownTopic:
		franz = kerr.UnknownTopicOrPartition
	case errors.Is(err, weir.ErrExpired):
		franz = kgo.ErrRecordTimeout
	case errors.Is(err, weir.ErrBufferFull), failure.Cause == weir.CauseDropped:
		franz = kgo.ErrMaxBuffered
	case errors.Is(err, weir.ErrRecordTooLarge) && !hasCode:
		franz = kerr.MessageTooLarge
	case failure.Attempts > retries && !hasCode:
		franz = kgo.ErrRecordRetries
	default:
		return err // it wraps the broker's error, which is kerr's
	}
	return &translatedError{franz, err}
}

// stillBuffered is the error of a record for which ProduceSync has stopped waiting.
func stillBuffered(topic string, contextErr error) error {
	return &translatedError{contextErr, &weir.DeliveryError{
		Cause: weir.CauseCanceled, MaybeWritten: true,
		Topic: topic, Partition: accumulator.Unassigned, Records: 1, Broker: accumulator.NoDestination,
		Diagnosis: "ProduceSync stopped waiting, but could not withdraw the record, which may still be sent.",
	}}
}

var topicName = regexp.MustCompile(`^[\w.-]{1,249}$`)

// isInvalidTopic reports whether weir has refused a name that franz-go leaves the broker to refuse.
func isInvalidTopic(topic string, err error) bool {
	return errors.Is(err, weir.ErrInvalidRecord) && (!topicName.MatchString(topic) || topic == "." || topic == "..")
}
