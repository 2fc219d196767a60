package status

import "github.com/srdlq/srdlq/deadletter"

// GapMeaning explains a cause and says what would prevent it. It is empty for a cause that it does not know.
func GapMeaning(cause deadletter.GapCause) string { return gapMeanings[cause] }

var gapMeanings = map[deadletter.GapCause]string{
	deadletter.GapPending:       "the log has not been read yet; a later cycle will.",
	deadletter.GapLogCapped:     "StarRocks logs only about 50 rows a task. The rest lie between these offsets for as long as Kafka keeps them.",
	deadletter.GapLogExpired:    "the BE had deleted the log before srdlq could read it (load_error_log_reserve_hours).",
	deadletter.GapUnreachable:   "the BE that holds the log does not answer. Check that it is up, and starrocks.host_rewrites if it names a pod.",
	deadletter.GapNeverSeen:     "the task left StarRocks' lists before a poll saw it. Poll more often, or add the optional grants of `srdlq schema --grants`.",
	deadletter.GapLogNotFound:   "the task is known, but no BE was found that holds its log.",
	deadletter.GapFateUnknown:   "a log was read, but StarRocks does not say whether its task was rolled back.",
	deadletter.GapLogTooLarge:   "the log is larger than limits.log_size.",
	deadletter.GapEntryTooLarge: "the row is larger than limits.entry_size.",
	deadletter.GapSpoolFull:     "the spool had reached limits.spool_size while the store took no writes.",
}
