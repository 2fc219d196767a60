-- Offsets that srdlq moved a job past. The window that spans a move read everything else between its offsets.
CREATE TABLE IF NOT EXISTS {db}.`skipped_ranges` (
  `job_id`          BIGINT   NOT NULL,
  `kafka_partition` INT      NOT NULL,
  `from_offset`     BIGINT   NOT NULL,
  `to_offset`       BIGINT   NOT NULL,
  `skipped_at`      DATETIME NOT NULL
) PRIMARY KEY (`job_id`, `kafka_partition`, `from_offset`)
DISTRIBUTED BY HASH (`job_id`) BUCKETS 1{properties};
