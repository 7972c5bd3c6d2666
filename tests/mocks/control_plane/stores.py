"""What every store must do. The plain and the real tests run this on their own stores."""

import random

from hermes_testkit.mocks.control_plane.auth import LOCAL
from hermes_testkit.mocks.control_plane.stores import Principal, Remembered, RequestKey

ALICE, BOB = Principal("acme", "alice"), Principal("acme", "bob")


def check_against_a_list(store, steps=400):
    """Random writes and queries, compared with a plain dictionary."""
    rng, model = random.Random(1), {}
    store.insert(BOB, "thing", {"id": "0", "status": "a"})
    store.insert(ALICE, "other", {"id": "0", "status": "a"})
    for _ in range(steps):
        id = str(rng.randrange(12))
        fields = {
            "id": id,
            "status": rng.choice("ab"),
            "_poolId": rng.choice(["p", "q", None]),
            "text": "é\0",
        }
        seen = model.get(id)
        if seen is None:
            model[id] = store.insert(ALICE, "thing", fields)
        elif rng.random() < 0.3:
            assert store.delete(ALICE, "thing", id, model.pop(id))
            assert store.replace(ALICE, "thing", seen) is None
        else:
            assert store.insert(ALICE, "thing", fields) is None
            model[id] = store.replace(ALICE, "thing", seen | fields)
            assert store.replace(ALICE, "thing", seen) is None
            assert not store.delete(ALICE, "thing", id, seen)
        assert store.get(ALICE, "thing", id) == model.get(id)

        where = rng.choice([{}, {"status": "a"}, {"poolId": "p"}, {"status": "b", "poolId": "q"}])
        limit = rng.choice([None, 2])
        everything = list(model.values())
        skipped = rng.randint(0, len(everything))
        after = everything[skipped - 1]["_position"] if skipped else None
        expected = [
            item
            for item in everything[skipped:]
            if where.items() <= {"status": item["status"], "poolId": item["_poolId"]}.items()
        ]
        assert store.find(ALICE, "thing", where, after, limit) == expected[:limit]


def check_keys(store):
    key = RequestKey("createPool", "key", ALICE)
    assert store.reserve_key(key, "hash") is None
    assert store.reserve_key(key, "other") == Remembered("hash")
    assert store.reserve_key(key._replace(principal=BOB), "hash") is None
    store.release_key(key)
    assert store.reserve_key(key, "hash") is None
    store.complete_key(key, Remembered("hash", 201, {"id": "x"}))
    assert store.reserve_key(key, "hash") == Remembered("hash", 201, {"id": "x"})


async def crowd(api, count):
    """Store `count` ready instances, as quickly as the store allows."""
    store = api.mock.plane.store
    first = store.get(LOCAL, "instance", await api.instance())
    with store.transaction():
        for _ in range(count):
            store.insert(LOCAL, "instance", first | {"id": api.mock.env.ids.new("instance")})


async def page_and_lease(api, pool):
    cursor = (await api("listInstances"))["nextCursor"]
    await api("listInstances", cursor=cursor, status="ready")
    await api("listInstances", poolId=pool, status="ready")
    await api("listInstances", status="failed")
    lease = await api("acquireInstanceLease", {}, poolId=pool)
    await api("releaseInstanceLease", poolId=pool, leaseId=lease["id"])
