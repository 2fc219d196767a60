-- One row for each version of this schema that has been applied, with the oldest version whose readers can use it.
CREATE TABLE IF NOT EXISTS {db}.`schema_version` (
  `version`        INT         NOT NULL,
  `readable_from`  INT         NOT NULL,
  `oldest_release` VARCHAR(64) NOT NULL,
  `applied_at`     DATETIME    NOT NULL
) PRIMARY KEY (`version`)
DISTRIBUTED BY HASH (`version`) BUCKETS 1{properties};
