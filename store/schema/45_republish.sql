-- A receipt for each letter that has been republished. A letter without one is still owed.
CREATE TABLE IF NOT EXISTS {db}.`republished` (
  `id`              VARCHAR(64)   NOT NULL,
  `outcome`         VARCHAR(16)   NOT NULL,
  `kafka_topic`     VARCHAR(1024) NOT NULL,
  `kafka_partition` INT           NULL,
  `kafka_offset`    BIGINT        NULL,
  `sent_at`         DATETIME      NOT NULL
) PRIMARY KEY (`id`)
DISTRIBUTED BY HASH (`id`) BUCKETS 4{properties};
