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
        # On a short list, a few servers that keep probes out are no fault of the fleet's.
        expr: |
          max by (region) (
            muster_round_coverage_ratio < 0.5
            or muster_round_coverage_ratio < 0.8 and round((1 - muster_round_coverage_ratio) * muster_round_planned_checks) > 4
          )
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

      - alert: NothingMeasured
        expr: max(last_over_time(muster_unreachable_rounds[5m])) >= 2
        labels: {severity: page}
        annotations:
          summary: The servers cannot be reached from any region. Either they are down, or Muster's network is.
          runbook: docs/runbook.md#nothingmeasured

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

      - alert: WatchStopped
        expr: |
          muster_watch_series > muster_watch_limit
          or muster_analysis_timestamp_seconds unless muster_watch_limit
        for: 10m
        labels: {severity: page}
        annotations:
          summary: No watched server has metrics, so none can raise an alert.
          runbook: docs/runbook.md#watchstopped

      - alert: WatchUnmatched
        expr: max(muster_watch_unmatched_entries) > 0
        for: 1h
        labels: {severity: ticket}
        annotations:
          summary: An entry of MUSTER_WATCH stands for no endpoint that is checked.
          runbook: docs/runbook.md#watchunmatched

      # These keep the catalog's labels, for routing. They look back 5 minutes, so a restart of analytics resolves none.
      - alert: ServerDown
        # Not muster_endpoint_up: an unmeasured round must not pass for a recovery.
        expr: max without (job, instance, role) (last_over_time(muster_endpoint_failed_rounds[5m])) >= 2
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.url }} has failed {{ $value }} rounds in a row."
          runbook: docs/runbook.md#serverdown

      - alert: ServerUnreachable
        expr: |
          max without (job, instance, role) (last_over_time(muster_endpoint_stale[5m]))
          and on () max(last_over_time(muster_unreachable_rounds[5m])) >= 2
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.url }} may be down: servers cannot be reached from any region, and Muster cannot tell why."
          runbook: docs/runbook.md#serverunreachable

      - alert: ServerUnmeasured
        expr: max without (job, instance, role) (last_over_time(muster_endpoint_stale[5m])) == 1
        for: 30m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.url }} has no recent verdict, so an outage would go unseen."
          runbook: docs/runbook.md#serverunmeasured

      - alert: CertificateExpiring
        expr: |
          max without (job, instance, role) (last_over_time(muster_endpoint_certificate_expiry_timestamp_seconds[5m]))
          < time() + 14 * 86400
        labels: {severity: ticket}
        annotations:
          summary: "The certificate of {{ $labels.url }} ends at {{ $value | humanizeTimestamp }}."
          runbook: docs/runbook.md#certificateexpiring

      - alert: ToolsChanged
        # For an hour from when Prometheus first saw the change, which may be long after its round.
        expr: |
          max without (job, instance, role) (last_over_time(muster_endpoint_tools_changed_timestamp_seconds[5m]))
          > time() - 86400
          unless max without (job, instance, role) (last_over_time(muster_endpoint_tools_changed_timestamp_seconds[5m]))
          == max without (job, instance, role) (max_over_time(muster_endpoint_tools_changed_timestamp_seconds[1d] offset 1h))
        labels: {severity: ticket}
        annotations:
          summary: "The tools of {{ $labels.url }} have changed."
          runbook: docs/runbook.md#toolschanged
