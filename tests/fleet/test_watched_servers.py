from muster.lab.servers import Reply
from muster_core.store.lock import locked
from tests.analytics.events.conftest import receiver  # noqa: F401
from tests.rig import Rig, until


def test_a_watched_server_s_outage_is_told_while_the_analysis_is_held_up(tmp_path, receiver):  # noqa: F811
    with Rig(tmp_path, watch="*", webhook_url=receiver.url, metrics_port=0) as rig:
        watched, *_ = rig.add_providers(3)
        rig.workers("a", concurrency=1)
        rig.start("analytics")
        rig.start("dispatcher")
        assert rig.verdicts(rig.planned(1)) == {"pass": 3}

        with locked(rig.store):
            rig.store.execute(
                "INSERT INTO listing_labels (source, listing, url, every, changed_at)"
                " SELECT source, listing, url, 3, now64(6) FROM listing_spans WHERE url = {url:String}",
                url=watched,
            )
            rig.intercept = lambda request: Reply(500) if request.host == "provider-0.test" else None
            until(lambda: receiver.posts)
            rig.intercept = lambda _: None
            until(lambda: receiver.posts[1:])
            assert not rig.store.rows("SELECT * FROM outages")

        [outage] = until(lambda: rig.store.rows("SELECT * FROM outages WHERE ended_at IS NOT NULL"))
        assert [(post["event"], post["url"], post["at"]) for post in receiver.posts] == [
            ("outage", watched, f"{outage['started_at']:%FT%TZ}"),
            ("recovery", watched, f"{outage['ended_at']:%FT%TZ}"),
        ]
        assert len(rig.logged("Planned a round.")) == 1
