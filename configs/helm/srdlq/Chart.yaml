apiVersion: v2
name: srdlq
description: A dead-letter queue for StarRocks Routine Load
type: application
version: 0.1.0
appVersion: "0.1.0"
