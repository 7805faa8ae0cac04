# Prometheus rules for both engines. Every replica reports the same backlogs, hence the max.
groups:
  - name: nicetry
    rules:
      - alert: EngineDown
        expr: up{job=~"bus|hub"} == 0
        for: 2m
        annotations:
          summary: "{{ $labels.job }} at {{ $labels.instance }} cannot be scraped. Check its /health and Postgres."
      - alert: BusErrors
        expr: sum(rate(bus_http_request_duration_seconds_count{status=~"5.."}[5m])) / sum(rate(bus_http_request_duration_seconds_count[5m])) > 0.01
        for: 5m
        annotations:
          summary: The bus answers over 1% of requests with a 5xx. Its log has the causes.
      - alert: HubErrors
        expr: sum(rate(hub_http_request_duration_seconds_count{status=~"5.."}[5m])) / sum(rate(hub_http_request_duration_seconds_count[5m])) > 0.01
        for: 5m
        annotations:
          summary: The hub answers over 1% of requests with a 5xx. Its log has the causes.
      - alert: ConsumerBehind
        expr: max by (consumer) (bus_backlog_age_seconds) > 900
        annotations:
          summary: "A delivery to {{ $labels.consumer }} has waited 15 minutes: it is failing, slow or paused."
      - alert: DeadLetters
        expr: max by (consumer) (bus_dead_letters) > 0
        annotations:
          summary: "{{ $labels.consumer }} has {{ $value }} dead letters. Mend it, then redeliver them."
      - alert: HubOutboxBehind
        expr: max(hub_outbox_oldest_pending_seconds) > 300
        annotations:
          summary: The hub has had events for the bus for five minutes. GET /admin/tenants/{slug}/bus gives the last error.
      - alert: HubOutboxPaused
        expr: max(hub_outbox_paused_tenants) > 0
        for: 2m
        annotations:
          summary: The bus rejects the hub's key in {{ $value }} tenants. Run deploy/onboard for each.
      - alert: HubEventsParked
        expr: max(hub_outbox_parked_events) > 0
        annotations:
          summary: The bus refused {{ $value }} of the hub's events. Mend the catalog, then retry them.
      - alert: WebhooksDiscarded
        # The series appears with the first discard, which increase() alone would miss.
        expr: |
          increase(hub_webhook_attempts_total{status="discarded"}[1h]) > 0
            or (hub_webhook_attempts_total{status="discarded"} > 0 unless hub_webhook_attempts_total offset 1h)
        annotations:
          summary: A webhook ran out of attempts. Its subscription's deliveries say why.
