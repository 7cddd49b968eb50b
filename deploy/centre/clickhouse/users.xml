<!-- This file defines a deployment's ClickHouse users and their grants. It is mounted in users.d, from where it is merged into the image's users.xml. -->
<clickhouse>
  <profiles>
    <default/>
    <reader><readonly>2</readonly></reader>
  </profiles>
  <users>
    <default remove="remove"/>
    <!-- The dispatcher, the gateway, analytics and the operator's commands connect as this user. Its privileges are listed one by one, because ClickHouse Cloud cannot grant all privileges at once. -->
    <owner>
      <password_sha256_hex from_env="OWNER_SHA256"/>
      <networks><ip>::/0</ip></networks>
      <profile>default</profile>
      <grants>
        <query>GRANT SHOW, SELECT, INSERT, ALTER TABLE, ALTER VIEW, CREATE DATABASE, CREATE TABLE, CREATE VIEW, DROP DATABASE, DROP TABLE, DROP VIEW, TRUNCATE, OPTIMIZE ON muster.*</query>
        <query>GRANT SHOW, SELECT, INSERT, ALTER TABLE, ALTER VIEW, CREATE DATABASE, CREATE TABLE, CREATE VIEW, DROP DATABASE, DROP TABLE, DROP VIEW, TRUNCATE, OPTIMIZE ON muster_secrets.*</query>
        <query>GRANT SELECT ON system.parts</query>
        <query>GRANT CREATE ARBITRARY TEMPORARY TABLE ON *.*</query>
        <query>GRANT BACKUP ON muster.*, BACKUP ON muster_secrets.*</query>
        <query>GRANT READ, WRITE ON DISK</query>
        <query>GRANT TABLE ENGINE ON MergeTree, TABLE ENGINE ON ReplacingMergeTree, TABLE ENGINE ON AggregatingMergeTree, TABLE ENGINE ON Memory</query>
      </grants>
    </owner>
    <!-- The site files its visitors' requests as this user, which can do nothing else. -->
    <requester>
      <password_sha256_hex from_env="REQUESTER_SHA256"/>
      <networks><ip>::/0</ip></networks>
      <profile>default</profile>
      <grants>
        <query>GRANT INSERT ON muster.recheck_requests</query>
      </grants>
    </requester>
    <!-- The site, Grafana and analysts connect as this user. It may read the tables that muster_core/store/tables.py declares public. -->
    <reader>
      <password_sha256_hex from_env="READER_SHA256"/>
      <networks><ip>::/0</ip></networks>
      <profile>reader</profile>
      <grants>
        <query>GRANT SELECT ON muster.analysed_days</query>
        <query>GRANT SELECT ON muster.births_and_deaths</query>
        <query>GRANT SELECT ON muster.census</query>
        <query>GRANT SELECT ON muster.census_endpoints</query>
        <query>GRANT SELECT ON muster.checks</query>
        <query>GRANT SELECT ON muster.clones</query>
        <query>GRANT SELECT ON muster.current_builds</query>
        <query>GRANT SELECT ON muster.day_bands</query>
        <query>GRANT SELECT ON muster.day_builds</query>
        <query>GRANT SELECT ON muster.day_census</query>
        <query>GRANT SELECT ON muster.day_census_endpoints</query>
        <query>GRANT SELECT ON muster.day_era_moves</query>
        <query>GRANT SELECT ON muster.day_histories</query>
        <query>GRANT SELECT ON muster.day_incidents</query>
        <query>GRANT SELECT ON muster.day_latency</query>
        <query>GRANT SELECT ON muster.day_login_changes</query>
        <query>GRANT SELECT ON muster.day_outages</query>
        <query>GRANT SELECT ON muster.day_rounds</query>
        <query>GRANT SELECT ON muster.day_tool_changes</query>
        <query>GRANT SELECT ON muster.day_uptime</query>
        <query>GRANT SELECT ON muster.day_verdicts</query>
        <query>GRANT SELECT ON muster.decisions</query>
        <query>GRANT SELECT ON muster.endpoint_addresses</query>
        <query>GRANT SELECT ON muster.endpoint_latency</query>
        <query>GRANT SELECT ON muster.endpoint_lives</query>
        <query>GRANT SELECT ON muster.endpoint_tools</query>
        <query>GRANT SELECT ON muster.era_moves</query>
        <query>GRANT SELECT ON muster.expired_days</query>
        <query>GRANT SELECT ON muster.incidents</query>
        <query>GRANT SELECT ON muster.listing_spans</query>
        <query>GRANT SELECT ON muster.listings</query>
        <query>GRANT SELECT ON muster.login_changes</query>
        <query>GRANT SELECT ON muster.maintenance</query>
        <query>GRANT SELECT ON muster.named_endpoints</query>
        <query>GRANT SELECT ON muster.opt_outs</query>
        <query>GRANT SELECT ON muster.opted_out_origins</query>
        <query>GRANT SELECT ON muster.opted_out_urls</query>
        <query>GRANT SELECT ON muster.outages</query>
        <query>GRANT SELECT ON muster.planned_checks</query>
        <query>GRANT SELECT ON muster.plans</query>
        <query>GRANT SELECT ON muster.private_urls</query>
        <query>GRANT SELECT ON muster.raw_checks</query>
        <query>GRANT SELECT ON muster.raw_maintenance</query>
        <query>GRANT SELECT ON muster.raw_opt_outs</query>
        <query>GRANT SELECT ON muster.raw_planned_checks</query>
        <query>GRANT SELECT ON muster.raw_plans</query>
        <query>GRANT SELECT ON muster.raw_privacy</query>
        <query>GRANT SELECT ON muster.raw_registry_entries</query>
        <query>GRANT SELECT ON muster.raw_tool_lists</query>
        <query>GRANT SELECT ON muster.rechecks</query>
        <query>GRANT SELECT ON muster.region_events</query>
        <query>GRANT SELECT ON muster.region_latency</query>
        <query>GRANT SELECT ON muster.registry_entries</query>
        <query>GRANT SELECT ON muster.registry_records</query>
        <query>GRANT SELECT ON muster.round_decisions</query>
        <query>GRANT SELECT ON muster.rounds</query>
        <query>GRANT SELECT ON muster.schema_migrations</query>
        <query>GRANT SELECT ON muster.source_events</query>
        <query>GRANT SELECT ON muster.sources</query>
        <query>GRANT SELECT ON muster.survival</query>
        <query>GRANT SELECT ON muster.tool_changes</query>
        <query>GRANT SELECT ON muster.tool_lists</query>
        <query>GRANT SELECT ON muster.tool_names</query>
        <query>GRANT SELECT ON muster.transports</query>
        <query>GRANT SELECT ON muster.uptime_30d</query>
        <query>GRANT SELECT ON muster.uptime_bands</query>
        <query>GRANT SELECT ON muster.uptime_by</query>
        <query>GRANT SELECT ON muster.uptime_daily</query>
        <query>GRANT SELECT ON muster.verdicts</query>
        <query>GRANT SELECT ON muster.withheld_urls</query>
      </grants>
    </reader>
  </users>
</clickhouse>
