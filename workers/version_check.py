"""Decides whether this release may work with the fleet's schema and job format."""

from muster_core.broker.client import Broker
from muster_core.errors import SchemaMismatch
from muster_core.records.jobs import JOB_FORMAT
from muster_core.store.client import Store
from muster_core.store.schema import require_current


class VersionCheck:
    """What cannot be checked stays as it was last found, so a worker goes on while ClickHouse is away."""

    of_schema = ""
    of_job_format = ""

    @property
    def reason(self) -> str:
        return self.of_schema or self.of_job_format

    def check_schema(self, store: Store) -> None:
        try:
            require_current(store)
        except SchemaMismatch as error:
            self.of_schema = str(error)
        else:
            self.of_schema = ""

    def check_job_format(self, broker: Broker) -> None:
        version = broker.job_format() or JOB_FORMAT
        advice = "Run the same release on the dispatcher and the workers."
        mismatch = f"Batches have job format {version}, and this worker knows {JOB_FORMAT}. {advice}"
        self.of_job_format = "" if version == JOB_FORMAT else mismatch
