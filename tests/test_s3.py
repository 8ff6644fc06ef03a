"""What is particular to S3: where keys come from, and objects that cannot grow or be renamed."""

import json

import pytest

from harness import wait_until
from servers.fixtures import on_servers
from servers.s3 import BUCKET, SecureMinIo
from servers.server import PASSWORD, USER
from storage_driver import BIG, MB, fault, same

on_minio = on_servers("s3-minio")

KEYS = f"aws_access_key_id = {USER}\naws_secret_access_key = {PASSWORD}\n"
WRONG_KEYS = KEYS.replace(PASSWORD, "not the password")


def without_keys(site, env=None, credentials="", config="", **options):
    """The endpoint is still the flow's."""
    files = {"AWS_SHARED_CREDENTIALS_FILE": credentials, "AWS_CONFIG_FILE": config}
    for variable, content in files.items():
        (site.scratch / variable).write_bytes(content.encode())
    env = {variable: str(site.scratch / variable) for variable in files} | (env or {})
    return site.driver(env=env, access_key=None, secret_key=None, **options)


@on_minio
def test_keys_come_from_the_flow_then_the_environment_then_a_profile(site):
    right = {"AWS_ACCESS_KEY_ID": USER, "AWS_SECRET_ACCESS_KEY": PASSWORD}
    wrong = right | {"AWS_SECRET_ACCESS_KEY": "not the password"}
    assert site.driver(env=wrong).list() == {}
    assert without_keys(site, right, f"[default]\n{WRONG_KEYS}").list() == {}
    assert without_keys(site, wrong, f"[partner]\n{KEYS}", profile="partner").list() == {}
    assert without_keys(site, {"AWS_PROFILE": "partner"}, f"[default]\n{WRONG_KEYS}",
                        f"[profile partner]\n{KEYS}").list() == {}


@on_minio
def test_a_profile_is_read_as_people_save_it(site):
    keys = f"AWS_ACCESS_KEY_ID={USER}\n# aws_access_key_id = old\n  aws_secret_access_key =\t{PASSWORD} \n"
    credentials = f"\ufeff[ default ]\n{keys}\n[other]\n{WRONG_KEYS}".replace("\n", "\r\n")
    assert without_keys(site, credentials=credentials).list() == {}


@on_minio
def test_without_keys_nothing_is_asked(site):
    with fault("denied", "found no keys.*anonymous: true"):
        without_keys(site).list()
    with fault("denied", "uses sso_session.*export-credentials"):
        without_keys(site, config="[default]\nsso_session = corp\n").list()
    assert site.logins == 0


@on_minio
def test_renewed_keys_are_used_without_a_restart(site):
    storage = without_keys(site, credentials=f"[default]\n{WRONG_KEYS}")
    with fault("denied", "check the secret key"):
        storage.list()
    (site.scratch / "AWS_SHARED_CREDENTIALS_FILE").write_text(f"[default]\n{KEYS}")
    assert storage.list() == {}


def open_to_all(site, *actions):
    """As policies are mostly written: for the keys under one folder, and for listing only those."""
    everyone = {"Effect": "Allow", "Principal": "*"}
    statements = [everyone | {"Action": actions, "Resource": f"arn:aws:s3:::{BUCKET}/{site.folder}/*"},
                  everyone | {"Action": "s3:ListBucket", "Resource": f"arn:aws:s3:::{BUCKET}",
                              "Condition": {"StringLike": {"s3:prefix": f"{site.folder}/*"}}}]
    site.server.call("PUT", "", json.dumps({"Version": "2012-10-17", "Statement": statements}).encode(), policy="")
    return without_keys(site, anonymous=True)


@on_minio
def test_a_policy_for_one_folder_is_enough(site):
    storage = open_to_all(site, "s3:GetObject", "s3:PutObject", "s3:DeleteObject")
    assert storage.probe() == dict.fromkeys(["log in", "list", "create", "rename", "remove"], "")
    storage.call("put_whole", "big", storage.local(BIG), "token")
    storage.call("move", "big", "done/big")
    assert storage.stat("").kind == "folder" and site.names() == ["done/big"]


@on_minio
def test_a_probe_names_the_missing_permission(site):
    site.put("a.csv", b"1")
    for allowed, failing in ("s3:GetObject", ["create"]), ("s3:PutObject", ["read", "remove"]):
        assert [action for action, failure in open_to_all(site, allowed).probe().items() if failure] == failing


@on_servers(SecureMinIo)
def test_https_verifies_the_certificate(site):
    storage = site.driver()
    site.link.cut_after(10 * MB, "up")
    storage.call("put_whole", "big", storage.local(BIG), "token")
    site.link.cut_after(10 * MB)
    assert same(storage.download("big"), BIG) and site.link.faults == 2
    with fault("denied", "certificate.*ca_file"):
        site.driver(ca_file=None).list()


@on_minio
def test_a_missing_bucket_is_not_taken_for_an_empty_one(site):
    storage = site.driver("s3://no-such-bucket/in")
    for look in storage.list, lambda: storage.stat("a.csv"):
        with fault("denied", "name of the bucket"):
            look()


@on_minio
def test_the_marker_of_a_folder_is_no_file(site):
    site.server.call("PUT", site.path("sub") + "/")
    storage = site.driver()
    assert storage.list()["sub"].kind == storage.stat("sub").kind == "folder"
    assert storage.list("sub") == {}


@on_minio
def test_a_move_and_an_append_copy_inside_the_store(site):
    site.put("big", BIG)
    storage = site.driver()
    storage.call("move", "big", "done/big")
    storage.call("append_at", "done/big", storage.local(b"more"), len(BIG))
    assert site.names() == ["done/big"] and same(site.get("done/big"), BIG + b"more")
    assert sum(site.link.passed.values()) < MB


@on_minio
@pytest.mark.parametrize("size", [5 * MB - 1, 5 * MB, 8 * MB + 1])
def test_appends_at_the_limits_of_a_part(site, size):
    storage = site.driver()
    storage.call("append_at", "out", storage.local(BIG[:size]), 0)
    storage.call("append_at", "out", storage.local(BIG[size:2 * size]), size)
    assert same(site.get("out"), BIG[:2 * size])


@on_minio
def test_the_parts_of_another_upload_are_not_built_on(site):
    first = site.driver()
    site.link.stall_after(20 * MB, "up")
    first.send("put_whole", "big", first.local(BIG), "token")
    wait_until(lambda: site.link.faults, "the stall")
    first.kill()
    site.link.cut_all()
    other = BIG[:8 * MB] + bytes(MB)
    second = site.driver()
    second.call("put_whole", "big", second.local(other), "token")
    assert "2 parts have arrived" in second.log and same(site.get("big"), other)
