// Package orders stands for an application's own code. Its tests show how package
// weirtest tries such code against a failing cluster.
//
//	go test -v ./examples/weirtest
package orders

import (
	"context"
	"errors"

	"github.com/weir/weir"
)

// A Producer is the part of *weir.Producer that this package needs. The producer of
// package weirtest has it too.
type Producer interface {
	ProduceSync(ctx context.Context, records ...weir.Record) ([]weir.Result, error)
}

// A Status is what the customer is told.
type Status string

// The statuses.
const (
	Placed   Status = "placed"
	TryAgain Status = "try again"
	// Pending keeps the customer from ordering twice.
	Pending Status = "pending"
)

// Place publishes an order.
func Place(ctx context.Context, producer Producer, customer, item string) Status {
	_, err := producer.ProduceSync(ctx, weir.Record{Topic: "orders", Key: []byte(customer), Value: []byte(item)})
	switch failure, failed := errors.AsType[*weir.DeliveryError](err); {
	case !failed:
		return Placed
	case failure.MaybeWritten:
		return Pending
	default:
		return TryAgain
	}
}
