groups:
  - name: muster
    rules:
      - alert: NoDispatcher
        expr: absent(muster_dispatcher_leading == 1)
        for: 3m
        labels: {severity: page}
        annotations:
          summary: No dispatcher leads, so nothing is measured.
          runbook: docs/runbook.md#nodispatcher

      - alert: RegionSilent
        expr: max by (region) (muster_workers) == 0
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.region }} has no worker that takes batches."
          runbook: docs/runbook.md#regionsilent

      - alert: WorkersRefusing
        expr: max by (region) (muster_refusing_workers) > 0
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "Workers in {{ $labels.region }} run another release than the centre."
          runbook: docs/runbook.md#workersrefusing

      - alert: BacklogGrowing
        expr: max by (region) (muster_oldest_batch_age_seconds) > 30 and max by (region) (muster_workers) > 0
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "Batches wait for a worker in {{ $labels.region }}."
          runbook: docs/runbook.md#backloggrowing

      - alert: CoverageLow
        expr: max by (region) (muster_round_coverage_ratio < 0.8 and muster_round_planned_checks >= 20)
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.region }} measured {{ $value | humanizePercentage }} of its last round."
          runbook: docs/runbook.md#coveragelow

      - alert: RoundDiscounted
        expr: max by (region) (muster_round_discounted) == 1
        labels: {severity: ticket}
        annotations:
          summary: "The last round of {{ $labels.region }} counts for nothing."
          runbook: docs/runbook.md#rounddiscounted

      - alert: SpoolGrowing
        expr: max by (job, region) (muster_spool_bytes) > 0
        for: 10m
        labels: {severity: page}
        annotations:
          summary: "Rows of {{ or $labels.region $labels.job }} do not reach ClickHouse."
          runbook: docs/runbook.md#spoolgrowing

      - alert: RowsLost
        expr: sum by (job, region) (increase(muster_lost_rows_total[1h])) > 0
        labels: {severity: page}
        annotations:
          summary: "The spool of {{ or $labels.region $labels.job }} is full, and rows are dropped."
          runbook: docs/runbook.md#rowslost

      - alert: RowsSetAside
        expr: max by (job, region) (muster_spool_set_aside_files) > 0
        labels: {severity: ticket}
        annotations:
          summary: "Spool files of {{ or $labels.region $labels.job }} hold rows that cannot be stored."
          runbook: docs/runbook.md#rowssetaside

      - alert: AnalyticsStale
        expr: absent(time() - muster_analysis_timestamp_seconds < 900)
        for: 10m
        labels: {severity: page}
        annotations:
          summary: The figures are not being brought up to date.
          runbook: docs/runbook.md#analyticsstale

      - alert: ExportStale
        expr: absent(time() - muster_export_timestamp_seconds < 3600)
        for: 1h
        labels: {severity: ticket}
        annotations:
          summary: The export is not being brought up to date.
          runbook: docs/runbook.md#exportstale

      - alert: SyncStale
        expr: time() - min(muster_sync_timestamp_seconds{kind="registry"}) > 2 * 86400
        # A registry counts as stale from the moment that it is added, until its first walk ends.
        for: 1h
        labels: {severity: ticket}
        annotations:
          summary: A registry has not been synced for two days.
          runbook: docs/runbook.md#syncstale
