# docs/how-to/operators/runbook.md says what to do about each. Every API process reports the whole
# deployment, so each expression takes the max over instances before it sums.
groups:
  - name: ponder
    rules:
      - alert: PonderUnreachable
        expr: absent(ponder_workers)
        for: 2m
        labels: { severity: page }
        annotations: { summary: "No API process can report. Postgres or the API is down." }
      - alert: PonderNoWorkers
        expr: max(ponder_workers) == 0
        for: 2m
        labels: { severity: page }
        annotations: { summary: "No worker is alive." }
      - alert: PonderStagesUnclaimed
        expr: max(ponder_ready_stage_oldest_seconds) > 300
        for: 5m
        labels: { severity: page }
        annotations: { summary: "A stage has had no worker for 5 minutes. Check Redis and the queues." }
      - alert: PonderJobsUnrunnable
        expr: max by (missing) (ponder_unrunnable_jobs) > 0
        for: 10m
        labels: { severity: page }
        annotations: { summary: "Jobs wait for a worker that has {{ $labels.missing }}." }
      - alert: PonderBacklogOld
        expr: max(ponder_backlog_oldest_seconds) > 900
        for: 10m
        labels: { severity: ticket }
        annotations: { summary: "The oldest queued job is over 15 minutes old." }
      - alert: PonderWorkersDying
        expr: max(increase(ponder_takeovers_total[15m])) > 20
        labels: { severity: ticket }
        annotations: { summary: "Many stages were taken from workers that died or hung." }
      - alert: PonderCallsFailing
        expr: >-
          sum by (model) (max by (model, status) (rate(ponder_calls_total{status!="settled"}[5m])))
          / sum by (model) (max by (model, status) (rate(ponder_calls_total[5m]))) > 0.25
        for: 5m
        labels: { severity: page }
        annotations: { summary: "Over a quarter of the calls to {{ $labels.model }} fail." }
      - alert: PonderOperatorNeeded
        expr: max(ponder_waiting_jobs{waiting_for="operator"}) > 0
        for: 5m
        labels: { severity: ticket }
        annotations: { summary: "A job waits for an operator." }
      - alert: PonderUnknownCalls
        expr: max(ponder_unknown_calls) > 0
        for: 24h
        labels: { severity: ticket }
        annotations: { summary: "Calls with a hidden outcome still hold their reservations." }
      - alert: PonderWebhooksUndelivered
        expr: max(ponder_undelivered_webhooks) > 0
        labels: { severity: ticket }
        annotations: { summary: "Every attempt at a webhook has failed." }
      - alert: PonderStillPaused
        expr: max(ponder_pauses) > 0
        for: 4h
        labels: { severity: ticket }
        annotations: { summary: "A model or a tenant has been paused for 4 hours." }
      - alert: PonderTenantNearBudget
        expr: max(increase(ponder_budget_alerts_total{scope="tenant"}[1h])) > 0
        labels: { severity: ticket }
        annotations: { summary: "A tenant has passed its alert share. `ponder tenant list` shows which." }
      - alert: PonderRouteInDoubt
        expr: max(ponder_stale_routes) + max(ponder_broken_routes) > 0
        for: 15m
        labels: { severity: ticket }
        annotations: { summary: "A route is stale or broken, so its promise may not hold." }
