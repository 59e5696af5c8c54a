rule_files: [alerts.yaml]

scrape_configs:
  - job_name: ucap
    scrape_interval: 30s
    authorization:
      # Holds UCAP_METRICS_TOKEN.
      credentials_file: metrics-token
    dns_sd_configs:
      - names: [web, fleet]
        type: A
        port: 8000
