# promtool test rules alerts_test.yml. Each alert is shown quiet, then firing.
rule_files: [alerts.yml]
tests:
  - name: a standby does not count as a dispatcher
    interval: 1m
    input_series:
      - {series: 'muster_dispatcher_leading{instance="a"}', values: 1x10 0x10}
      - {series: 'muster_dispatcher_leading{instance="b"}', values: 0x21}
    alert_rule_test:
      - {alertname: NoDispatcher, eval_time: 12m}
      - alertname: NoDispatcher
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations:
              summary: No dispatcher leads, so nothing is measured.
              runbook: docs/runbook.md#nodispatcher

  - name: a restart is not silence, and a silent region has no backlog
    interval: 1m
    input_series:
      - {series: 'muster_workers{region="eu"}', values: 1 0 0 1x30}
      - {series: 'muster_workers{region="us"}', values: 1x5 0x30}
      - {series: 'muster_refusing_workers{region="eu"}', values: 0 1 1 0x30}
      - {series: 'muster_refusing_workers{region="us"}', values: 0x5 1x30}
      - {series: 'muster_oldest_batch_age_seconds{region="eu"}', values: 0 60 120 2x9 40+20x20}
      - {series: 'muster_oldest_batch_age_seconds{region="us"}', values: 0x5 60+60x30}
    alert_rule_test:
      - {alertname: RegionSilent, eval_time: 9m}
      - {alertname: WorkersRefusing, eval_time: 15m}
      - {alertname: BacklogGrowing, eval_time: 15m}
      - alertname: RegionSilent
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: page, region: us}
            exp_annotations:
              summary: us has no worker that takes batches.
              runbook: docs/runbook.md#regionsilent
      - alertname: WorkersRefusing
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: ticket, region: us}
            exp_annotations:
              summary: Workers in us run another release than the centre.
              runbook: docs/runbook.md#workersrefusing
      - alertname: BacklogGrowing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: ticket, region: eu}
            exp_annotations:
              summary: Batches wait for a worker in eu.
              runbook: docs/runbook.md#backloggrowing

  - name: a handful of checks says nothing about coverage
    interval: 1m
    input_series:
      - {series: 'muster_round_coverage_ratio{region="eu"}', values: 0.8x10 0.5x10}
      - {series: 'muster_round_planned_checks{region="eu"}', values: 1000x21}
      - {series: 'muster_round_coverage_ratio{region="us"}', values: 0.5x21}
      - {series: 'muster_round_planned_checks{region="us"}', values: 4x21}
      - {series: 'muster_round_discounted{region="eu"}', values: 0x21}
      - {series: 'muster_round_discounted{region="us"}', values: 0x10 1x10}
    alert_rule_test:
      - {alertname: CoverageLow, eval_time: 10m}
      - {alertname: RoundDiscounted, eval_time: 10m}
      - alertname: CoverageLow
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: ticket, region: eu}
            exp_annotations:
              summary: eu measured 50% of its last round.
              runbook: docs/runbook.md#coveragelow
      - alertname: RoundDiscounted
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: ticket, region: us}
            exp_annotations:
              summary: The last round of us counts for nothing.
              runbook: docs/runbook.md#rounddiscounted

  - name: a spool that empties is fine, and one that is full still fires
    interval: 1m
    input_series:
      - {series: 'muster_spool_bytes{job="workers", region="eu"}', values: 0 5 9 0x30}
      - {series: 'muster_spool_bytes{job="workers", region="us"}', values: 0x4 10+10x5 60x25}
      - {series: 'muster_spool_bytes{job="dispatcher"}', values: 0x4 10+10x30}
      - {series: 'muster_lost_rows_total{job="workers", region="us"}', values: 0x15 100+100x10}
    alert_rule_test:
      - {alertname: SpoolGrowing, eval_time: 12m}
      - {alertname: RowsLost, eval_time: 12m}
      - alertname: SpoolGrowing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: page, job: workers, region: us}
            exp_annotations:
              summary: Rows of us do not reach ClickHouse.
              runbook: docs/runbook.md#spoolgrowing
          - exp_labels: {severity: page, job: dispatcher}
            exp_annotations:
              summary: Rows of dispatcher do not reach ClickHouse.
              runbook: docs/runbook.md#spoolgrowing
      - alertname: RowsLost
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: page, job: workers, region: us}
            exp_annotations:
              summary: The spool of us is full, and rows are dropped.
              runbook: docs/runbook.md#rowslost

  - name: one file that is set aside is enough
    interval: 1m
    input_series:
      - {series: 'muster_spool_set_aside_files{job="dispatcher"}', values: 0x5 1x5}
    alert_rule_test:
      - {alertname: RowsSetAside, eval_time: 4m}
      - alertname: RowsSetAside
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: ticket, job: dispatcher}
            exp_annotations:
              summary: Spool files of dispatcher hold rows that cannot be stored.
              runbook: docs/runbook.md#rowssetaside

  - name: work that stops while its role lives
    interval: 1m
    input_series:
      - {series: muster_analysis_timestamp_seconds, values: 0+60x60 3600x150}
      - {series: muster_export_timestamp_seconds, values: 0+60x60 3600x150}
    alert_rule_test:
      - {alertname: AnalyticsStale, eval_time: 80m}
      - {alertname: ExportStale, eval_time: 170m}
      - alertname: AnalyticsStale
        eval_time: 90m
        exp_alerts: &analytics
          - exp_labels: {severity: page}
            exp_annotations:
              summary: The figures are not being brought up to date.
              runbook: docs/runbook.md#analyticsstale
      - alertname: ExportStale
        eval_time: 190m
        exp_alerts: &export
          - exp_labels: {severity: ticket}
            exp_annotations:
              summary: The export is not being brought up to date.
              runbook: docs/runbook.md#exportstale

  - name: a role that is gone
    interval: 1m
    input_series: []
    alert_rule_test:
      - {alertname: AnalyticsStale, eval_time: 11m, exp_alerts: *analytics}
      - {alertname: ExportStale, eval_time: 61m, exp_alerts: *export}

  - name: only a registry is expected to be synced
    interval: 1m
    input_series:
      - {series: 'muster_sync_timestamp_seconds{kind="file"}', values: -1000000x80}
      - {series: 'muster_sync_timestamp_seconds{kind="registry"}', values: -172200x80}
    alert_rule_test:
      - {alertname: SyncStale, eval_time: 69m}
      - alertname: SyncStale
        eval_time: 72m
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              summary: A registry has not been synced for two days.
              runbook: docs/runbook.md#syncstale
