# The least that Prometheus needs for srdlq. Add your `alerting` section.
rule_files: [rules.yml]

scrape_configs:
  - job_name: srdlq
    static_configs:
      - targets: ["127.0.0.1:9764"]
