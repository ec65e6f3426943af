#!/usr/bin/env bash
# Runs a release's examples and public tests, unchanged, against the last commit. A public
# test is one of an external test package, or of a suite that drives a producer through its API.
# The lists below and testdata/renamed are for the release that release.mk names.
set -euo pipefail
cd "$(dirname "$0")/.."

release=${1:?usage: $0 COMMIT}
suites=(./internal/acceptance ./internal/fieldcases)
# The tests import these, which have since moved. testdata/renamed has the internal names that have changed.
helpers=(./internal/protocol ./internal/testcerts)
skipped=(
	# These read the release's source by its paths.
	TestPlantedBugsAreCaught TestImportsAndPurity
	# These list every field, key, series or scenario, and so fail on an addition.
	TestEveryFieldOfAReportIsSaved TestResultOfVersion1OpensWhole TestWritingKeepsEveryField TestTheAccumulatorKeepsThePathUpToDate
	TestTheManualCountsTheSeries TestEachBuiltinFailsAsItSaysAndItsRemedyMendsIt/record-deadline
	# These expect a refusal of what is now known: delivery.timeout.ms=0, and traces of version 2.
	TestNewNamesTheBadSettingAndItsValue TestAFileOfALaterVersionAsksForAnUpgrade TestTraceMistakes
	# This expects a dead broker to accept connections, which fault.Refuse says it does not.
	TestDeadBrokerOnLoopbackClosesWhatConnects
	# These expect text for people: the refusal of Kerberos, and a log that repeats a trouble and never tells its end.
	TestABadFileIsRefusedByLineAndChangesNothing TestWhatHoldsRecordsUpIsLoggedSparingly
	# These stall the producer with a strategy that blocks, which is now abandoned after a second.
	TestFrozenProcessExpiresAsPaused TestVerifyCatchesALateResult
	# These expect one partition to fill its broker's part of the buffer. It now leaves room for other partitions.
	TestOneDestinationMayUseTheWholeBufferAndNoMore TestRepackingNeverWaitsForMemory TestADestinationIsForgottenOnlyOnceItHoldsNothing
	TestAQueueTakesItsShareAlongToANewDestination TestAWaiterFollowsItsEmptyQueueAwayFromAStalledDestination
	# These expect the release's tuning: one wait of Adaptive, and several large requests on a link that is not yet measured.
	TestTheBuiltInStrategiesWaitAsThePathAsks TestExpiredBatchKeepsItsBytesWhileItIsBeingWritten
	# This compares an internal struct, which has a new field.
	TestLoadDescribesAQueueToAPartitioner
	# This counts as the producer's the buffers that the test cluster now frees when a connection closes.
	TestAllocTenThousandPartitionsAtRestTakeUnderSixMebibytes
)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
git archive --prefix=new/ HEAD | tar -x -C "$work"
git archive --prefix=old/ "$release" | tar -x -C "$work"

export GOFLAGS=-mod=mod # the tests may need modules that weir no longer does
cd "$work/old"
rm -r ../new/examples
cp -r examples docs ../new/
cp weirprom/alerts*.yml ../new/weirprom/ # users have copies of these rules
cp -r "${suites[@]}" "${helpers[@]}" ../new/internal/
packages=(./examples/... "${suites[@]}")
for dir in $(find . -maxdepth 2 -name '*_test.go' -not -path './interop/*' -exec dirname {} \; | sort -u); do
	public=$(grep -l '^package .*_test$' "$dir"/*_test.go) || continue
	find "../new/$dir" -maxdepth 1 -name '*_test.go' -not -name export_test.go -delete
	cp $public "../new/$dir"
	[[ ! -d $dir/testdata ]] || cp -r "$dir/testdata" "../new/$dir"
	packages+=("$dir")
done
cd ../new
cp -r release/testdata/renamed/. .
go test -short -timeout 20m -skip "$(IFS='|' && echo "${skipped[*]}")" "${packages[@]}"
