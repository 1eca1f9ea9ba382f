from cvelens.techniques.trace.cache import Cache


def test_only_its_owner_can_read_the_cache(tmp_path):
    cache = Cache(tmp_path / "new" / "cache.sqlite")
    assert cache.values("upper", ["embargoed"], lambda texts: [t.upper().encode() for t in texts]) == [
        b"EMBARGOED"
    ]
    assert cache.path.stat().st_mode & 0o777 == 0o600
