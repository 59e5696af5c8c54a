groups:
  - name: ucap
    rules:
      - alert: UcapNodeDown
        expr: up{job="ucap"} == 0 or absent(up{job="ucap"})
        for: 2m
        labels: {severity: page}
        annotations:
          summary: A node does not answer. Without the fleet's nodes, crawlers stop when their leases end.
      - alert: UcapStorageDown
        expr: min by (store) (ucap_storage_up) == 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "A node cannot reach {{ $labels.store }}."
      - alert: UcapDatabaseNotWritable
        expr: min(ucap_database_writable) == 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: A node cannot write to the database. Check its disk, and what /readyz has logged.
      - alert: UcapErrors
        expr: >
          sum by (interface) (rate(ucap_http_requests_total{status=~"5.."}[5m]))
          / sum by (interface) (rate(ucap_http_requests_total[5m])) > 0.02
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "Over 2% of calls to {{ $labels.interface }} fail."
      - alert: UcapSlow
        expr: >
          histogram_quantile(0.95, sum by (interface, le) (rate(ucap_http_request_duration_seconds_bucket[5m]))) > 1
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "One call in twenty to {{ $labels.interface }} takes over a second."
      - alert: UcapNoWorker
        expr: min(ucap_worker_heartbeat_age_seconds) > 60
        for: 2m
        labels: {severity: page}
        annotations:
          summary: No worker propagates exclusions, so they stay pending.
      - alert: UcapTaskFailing
        expr: min by (task) (ucap_task_overdue_seconds) > 3600
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.task }} is an hour late. See the workers' logs."
      - alert: UcapBreach
        expr: max(ucap_recent_breaches) > 0
        labels: {severity: page}
        annotations:
          summary: A crawler sent a request under an active exclusion.
      - alert: UcapBreachCheckBehind
        expr: max(ucap_unreviewed_batches) > 1000
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: Records arrive faster than they are checked for breaches.
      - alert: UcapExclusionStuck
        # Twice the default UCAP_LEASE_SECONDS.
        expr: max(ucap_oldest_pending_exclusion_seconds) > 600
        labels: {severity: page}
        annotations:
          summary: An exclusion has been pending for longer than was promised.
      - alert: UcapIngestLag
        expr: max(ucap_ingest_lag_seconds) > 300
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: A crawler is not shipping its records, so sites cannot verify its requests.
      - alert: UcapMailStuck
        expr: max(ucap_oldest_unsent_mail_seconds) > 900
        labels: {severity: ticket}
        annotations:
          summary: Mail has waited for 15 minutes. The workers' logs say why.
      - alert: UcapWebhooksLate
        expr: max(ucap_webhook_lag_seconds) > 900
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: Webhook messages wait for a worker. Add one.
      - alert: UcapCasesOverdue
        expr: max(ucap_overdue_cases) > 0
        for: 1h
        labels: {severity: ticket}
        annotations:
          summary: "{{ $value }} cases are past the published deadline."
