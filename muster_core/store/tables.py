"""Lists which tables and views are public, internal or secret.

ClickHouse's read-only user may read only the public ones.
"""

# A view is read with its reader's own grants, so the tables behind a public view are public too.
_PUBLIC = """
    checks raw_checks tool_lists raw_tool_lists plans raw_plans planned_checks raw_planned_checks
    listings listing_spans named_endpoints sources source_events region_events decisions round_decisions
    opt_outs raw_opt_outs opted_out_origins opted_out_urls schema_migrations expired_days
    raw_privacy endpoint_addresses private_urls withheld_urls
    registry_entries registry_records raw_registry_entries endpoint_lives births_and_deaths survival
    uptime_by transports endpoint_tools clones tool_names
    analysed_days current_builds day_builds rounds day_rounds verdicts uptime_daily day_verdicts
    uptime_30d day_uptime uptime_bands day_bands outages day_outages incidents day_incidents
    endpoint_latency region_latency day_latency census day_census census_endpoints day_census_endpoints
    era_moves day_era_moves tool_changes day_tool_changes day_histories
    login_changes day_login_changes maintenance raw_maintenance rechecks
"""
_INTERNAL = """
    recheck_requests submissions
    analysis_claims work_endpoints work_checks work_uncounted work_earlier day_memory day_observations
    robots_reads imported_days joined_urls webhook_watches webhook_deliveries webhook_progress
    listing_labels endpoint_intervals day_access_changes
    addresses_of_checks addresses_of_listings
"""
PUBLIC_TABLES, INTERNAL_TABLES = _PUBLIC.split(), _INTERNAL.split()
SECRET_TABLES = [
    "secret_urls",
    "masking_keys",
    "listing_access",
    "region_tokens",
    "gateway_certificates",
    "sign_ins",
]
"""The tables that are kept in a separate database, which queries refer to as `{secrets}`."""
