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
	deadletter.GapFateUnknown:   "a log was read, but StarRocks does not say whether its task was rolled back. The optional grants of `srdlq schema --grants` let srdlq ask.",
	deadletter.GapLogTooLarge:   "the log is larger than limits.log_size.",
	deadletter.GapEntryTooLarge: "the row is larger than limits.entry_size.",
	deadletter.GapSpoolFull:     "the spool had reached limits.spool_size while the store took no writes.",
}

// RecoveryMeaning says why Kafka has not filled a gap, and what would help. It is empty for a state that is no obstacle.
func RecoveryMeaning(state deadletter.Recovery) string { return recoveryMeanings[state] }

var recoveryMeanings = map[deadletter.Recovery]string{
	deadletter.RecoveryKafkaUnreachable:    "Kafka does not answer; the agent keeps trying. `srdlq doctor` says what it dials.",
	deadletter.RecoveryKafkaDenied:         "Kafka refuses srdlq; the agent keeps trying. Give it a login under kafka.clusters, and Read on the topic.",
	deadletter.RecoveryRegistryUnreachable: "the schema registry does not answer; the agent keeps trying.",
	deadletter.RecoveryFailing:             "recovery fails with an error that is in the agent's log; it keeps trying.",
	deadletter.RecoveryOverBudget:          "kafka.budget for this job and hour is spent. `srdlq recover` fills the gap while Kafka holds it.",
	deadletter.RecoveryExpired:             "Kafka has deleted messages of the window, or the topic.",
	deadletter.RecoveryOffsetsUnknown:      "the job's offsets were moved back, or no poll saw where it began to read.",
	deadletter.RecoveryBytesDiffer:         "the offsets no longer hold what the job read: the topic was compacted or created again, or the offsets were moved between two polls.",
	deadletter.RecoveryRowsMerged:          "StarRocks cut the messages into other rows than they hold, as after a quote that is never closed.",
	deadletter.RecoveryNeedsTrial:          "only a trial can tell which rows were rejected. It needs the trial grants, the job's expressions under statements, and a job that is not redacted in storage.",
	deadletter.RecoveryUnexplained:         "a trial does not add up to StarRocks' count: the table has changed, or StarRocks dropped a whole chunk.",
	deadletter.RecoveryLettersRemoved:      "retention has removed letters of the window, and recovery would bring them back.",
	deadletter.RecoveryErased:              "a letter of the window was erased before its offset was known. `srdlq recover` fills the gap and brings that row back, so erase it again afterwards.",
	deadletter.RecoveryUnsupported:         "the job does not read from Kafka, or has settings that srdlq cannot follow; the agent's log names them.",
}
