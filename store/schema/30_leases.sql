-- One row for each holder and purpose. Every write takes the next epoch of its purpose.
CREATE TABLE IF NOT EXISTS {db}.`leases` (
  `purpose`    VARCHAR(32)      NOT NULL,
  `holder_id`  VARCHAR(64)      NOT NULL,
  `holder`     VARCHAR(1024)    NOT NULL,
  `epoch`      BIGINT           NOT NULL,
  `nonce`      VARCHAR(64)      NOT NULL,
  `list_id`    VARCHAR(64)      NOT NULL,
  `resources`  VARCHAR(1048576) NOT NULL,
  `expires_at` DATETIME         NOT NULL,
  `expires_ms` BIGINT           NOT NULL
) PRIMARY KEY (`purpose`, `holder_id`)
DISTRIBUTED BY HASH (`purpose`) BUCKETS 1{properties};
