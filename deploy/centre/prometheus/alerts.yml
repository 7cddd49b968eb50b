groups:
  - name: muster
    rules:
      - alert: NoDispatcher
        expr: absent(muster_dispatcher_leading == 1)
        for: 3m
        labels: {severity: page}
        annotations:
          summary: No dispatcher is in charge, so no server is being checked.
          runbook: docs/runbook.md#nodispatcher

      - alert: RegionSilent
        # This also tells of a gateway that is down, because workers send their heartbeats through the gateway.
        expr: max by (region) (muster_workers) == 0
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "Region {{ $labels.region }} has no working worker, so it makes no checks."
          runbook: docs/runbook.md#regionsilent

      - alert: WorkersRefusing
        expr: max by (region) (muster_refusing_workers) > 0
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "Workers in {{ $labels.region }} refuse to work, because their release does not match the centre's."
          runbook: docs/runbook.md#workersrefusing

      - alert: BacklogGrowing
        expr: max by (region) (muster_oldest_batch_age_seconds) > 30 and max by (region) (muster_workers) > 0
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "The workers in {{ $labels.region }} cannot keep up, so checks are waiting in the queue."
          runbook: docs/runbook.md#backloggrowing

      - alert: CoverageLow
        # Between 50% and 80%, more than four checks must be missing. Otherwise a few servers that block bots
        # would raise this alert on a short list.
        expr: |
          max by (region) (
            muster_round_coverage_ratio < 0.5
            or muster_round_coverage_ratio < 0.8 and round((1 - muster_round_coverage_ratio) * muster_round_planned_checks) > 4
          )
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "Only {{ $value | humanizePercentage }} of the checks planned for {{ $labels.region }} gave a result in the last round."
          runbook: docs/runbook.md#coveragelow

      - alert: RoundDiscounted
        expr: max by (region) (muster_round_discounted) == 1
        labels: {severity: ticket}
        annotations:
          summary: "The last round of checks from {{ $labels.region }} was left out of the figures. `muster rounds list` says why."
          runbook: docs/runbook.md#rounddiscounted

      - alert: NothingMeasured
        expr: max(last_over_time(muster_unreachable_rounds[5m])) >= 2
        labels: {severity: page}
        annotations:
          summary: No server is measured, because the checks of every region are left out of the figures. `muster status` says why.
          runbook: docs/runbook.md#nothingmeasured

      - alert: SpoolGrowing
        expr: max by (job, region) (muster_spool_bytes) > 0
        for: 10m
        labels: {severity: page}
        annotations:
          summary: "Results from {{ or $labels.region $labels.job }} are waiting on disk, because ClickHouse is not accepting them."
          runbook: docs/runbook.md#spoolgrowing

      - alert: RowsLost
        expr: sum by (job, region) (increase(muster_lost_rows_total[1h])) > 0
        labels: {severity: page}
        annotations:
          summary: "Results from {{ or $labels.region $labels.job }} were dropped, because there was no room to keep them until ClickHouse accepts them."
          runbook: docs/runbook.md#rowslost

      - alert: RowsSetAside
        expr: max by (job, region) (muster_spool_set_aside_files) > 0
        labels: {severity: ticket}
        annotations:
          summary: "Some results from {{ or $labels.region $labels.job }} cannot be stored in ClickHouse, and their files were set aside."
          runbook: docs/runbook.md#rowssetaside

      - alert: AnalyticsStale
        expr: absent(time() - muster_analysis_timestamp_seconds < 900)
        for: 10m
        labels: {severity: page}
        annotations:
          summary: Analytics is not updating the uptime figures.
          runbook: docs/runbook.md#analyticsstale

      - alert: ExportStale
        expr: absent(time() - muster_export_timestamp_seconds < 3600)
        for: 1h
        labels: {severity: ticket}
        annotations:
          summary: Analytics is not updating the daily export.
          runbook: docs/runbook.md#exportstale

      - alert: SyncStale
        expr: time() - min(muster_sync_timestamp_seconds{kind="registry"}) > 2 * 86400
        # A newly added registry counts as stale until it has been read once, so this allows an hour for that.
        for: 1h
        labels: {severity: ticket}
        annotations:
          summary: A registry's list of servers has not been read for two days, so new servers are missed.
          runbook: docs/runbook.md#syncstale

      - alert: WatchStopped
        expr: |
          muster_watch_series > muster_watch_limit
          or muster_analysis_timestamp_seconds unless muster_watch_limit
        for: 10m
        labels: {severity: page}
        annotations:
          summary: The watched servers have no metrics, so their outages would raise no alert.
          runbook: docs/runbook.md#watchstopped

      - alert: WatchUnmatched
        expr: max(muster_watch_unmatched_entries) > 0
        for: 1h
        labels: {severity: ticket}
        annotations:
          summary: An entry in MUSTER_WATCH matches no server that Muster checks.
          runbook: docs/runbook.md#watchunmatched

      # The remaining alerts are about watched servers. They keep each server's labels, so that Alertmanager can route
      # them by team. They look back 5 minutes, so that a restart of analytics does not end them. None fires while
      # its server is in a maintenance window.
      - alert: ServerDown
        # This counts failed rounds. With muster_endpoint_up, a round that measured nothing would end the alert.
        expr: |
          max without (job, instance, role) (last_over_time(muster_endpoint_failed_rounds[5m])) >= 2
          unless on (url) last_over_time(muster_endpoint_maintenance[5m]) == 1
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.url }} has failed {{ $value }} rounds of checks in a row."
          runbook: docs/runbook.md#serverdown

      - alert: ServerUnreachable
        expr: |
          max without (job, instance, role) (last_over_time(muster_endpoint_stale[5m]))
          and on () max(last_over_time(muster_unreachable_rounds[5m])) >= 2
          unless on (url) last_over_time(muster_endpoint_maintenance[5m]) == 1
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.url }} may be down: the checks of every region are left out of the figures, so Muster cannot tell."
          runbook: docs/runbook.md#serverunreachable

      - alert: ServerUnmeasured
        expr: |
          max without (job, instance, role) (last_over_time(muster_endpoint_stale[5m])) == 1
          unless on (url) last_over_time(muster_endpoint_maintenance[5m]) == 1
        for: 30m
        labels: {severity: ticket}
        annotations:
          summary: "Muster has not been able to measure {{ $labels.url }} lately, so an outage would go unnoticed."
          runbook: docs/runbook.md#serverunmeasured

      - alert: LoginBroken
        expr: |
          max without (job, instance, role) (last_over_time(muster_endpoint_login_failing_clients[5m])) > 0
          unless on (url) last_over_time(muster_endpoint_maintenance[5m]) == 1
        labels: {severity: ticket}
        annotations:
          summary: "The login of {{ $labels.url }} is broken for {{ $value }} of the 4 official clients."
          runbook: docs/runbook.md#loginbroken

      - alert: CertificateExpiring
        expr: |
          max without (job, instance, role) (last_over_time(muster_endpoint_certificate_expiry_timestamp_seconds[5m]))
          < time() + 14 * 86400
          unless on (url) last_over_time(muster_endpoint_maintenance[5m]) == 1
        labels: {severity: ticket}
        annotations:
          summary: "The certificate of {{ $labels.url }} expires at {{ $value | humanizeTimestamp }}."
          runbook: docs/runbook.md#certificateexpiring

      - alert: ToolsChanged
        # This fires for an hour after Prometheus first sees a change, which may be long after the change was found.
        expr: |
          max without (job, instance, role) (last_over_time(muster_endpoint_tools_changed_timestamp_seconds[5m]))
          > time() - 86400
          unless max without (job, instance, role) (last_over_time(muster_endpoint_tools_changed_timestamp_seconds[5m]))
          == max without (job, instance, role) (max_over_time(muster_endpoint_tools_changed_timestamp_seconds[1d] offset 1h))
          unless on (url) last_over_time(muster_endpoint_maintenance[5m]) == 1
        labels: {severity: ticket}
        annotations:
          summary: "The tools of {{ $labels.url }} have changed."
          runbook: docs/runbook.md#toolschanged
