import signal
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from coilscan.stream.outputs.mqtt import topic_of
from support.lines import wait_until
from support.plant import Mosquitto, ScorerLog, Subscriber, broker_and_subscriber, certificate, event


def north(status):
    return status["scanners"].get("north", {})


def retained(broker):
    with Subscriber(broker) as newcomer:
        newcomer.status(bool)
        return [message.topic for message in newcomer.messages if message.retain], newcomer.on("/status")[0]


@given(st.text(min_size=1), st.text(min_size=1))
def test_a_scanners_name_is_one_plain_level_of_the_topic(name, other):
    topic = topic_of("mill", event("alarm_cleared", name, name="hot"))
    assert topic.count("/") == 2 and topic.endswith("/alarm") and topic.isascii()
    assert not set(topic) & set("+#$@\0")
    assert (topic == topic_of("mill", event("alarm", other, name="hot"))) == (name == other)


@pytest.mark.parametrize("version", ["5", "3.1.1"])
def test_the_status_holds_what_is_current_and_a_killed_node_leaves_nothing_stale(version, tmp_path):
    with (
        broker_and_subscriber(tmp_path) as (broker, subscriber),
        ScorerLog() as log,
        log.outputs("--mqtt", broker.url, "--mqtt-version", version) as node,
    ):
        log.start("4711/#")
        log.tell("score", ssr=0.75)
        log.tell("alarm", name="hot")
        status = subscriber.status(lambda status: status["alarms"] and north(status).get("ssr") == 0.75)
        assert (status["state"], north(status)["coil"]) == ("online", "4711/#")
        (alarm,) = wait_until(lambda: subscriber.on("coilscan/north/alarm"))
        assert (alarm["name"], alarm["current"]) == ("hot", True)
        assert retained(broker)[0] == ["coilscan/status"]

        log.set_source(silent=True)
        subscriber.status(lambda status: status["state"] == "stalled" and north(status)["ssr"] is None)
        node.process.send_signal(signal.SIGKILL)
        subscriber.status(lambda status: status["state"] == "offline")
        topics, status = retained(broker)
        assert (topics, status["alarms"], status["scanners"]) == (["coilscan/status"], [], {})


def test_alarms_wait_for_the_broker_and_arrive_in_order_saying_whether_they_still_hold(tmp_path):
    with (
        broker_and_subscriber(tmp_path) as (broker, subscriber),
        ScorerLog() as log,
        log.outputs("--mqtt", broker.url),
    ):
        subscriber.status(lambda status: status["state"] == "online")
        broker.stop()
        log.start("A")
        for number in range(100):
            log.tell("alarm", name=f"limit {number}")
            log.tell("score", ssr=0.5)
            log.tell("alarm_cleared", name=f"limit {number}")
        log.end()
        log.start("B")
        log.tell("alarm", name="lasting")
        wait_until(lambda: "mqtt" in log.outputs_alarms(), "the line to hear that the broker is down")
        broker.start()
        wait_until(lambda: len(subscriber.on("@line/alarm")) == 2, "the broker's own alarm to clear")
        alarms = subscriber.on("north/alarm")
        assert [(alarm["event"], alarm["name"], alarm.get("current")) for alarm in alarms] == [
            *(
                (kind, f"limit {number}", current)
                for number in range(100)
                for kind, current in (("alarm", False), ("alarm_cleared", None))
            ),
            ("alarm", "lasting", True),
        ]
        assert [score["current"] for score in subscriber.on("north/score")] == [False] * 100
        assert north(subscriber.status(lambda status: north(status).get("coil") == "B"))["ssr"] is None


def test_a_replay_ends_even_if_the_broker_never_comes_and_says_what_was_lost(tmp_path):
    with ScorerLog() as log, log.outputs("--mqtt", Mosquitto(tmp_path).url) as node:
        log.start("A")
        log.end()
        log.finish()
        node.finish()
    assert "events never reached the broker" in "".join(node.log)


def test_tls_and_a_login_protect_the_link_and_the_password_shows_nowhere(tmp_path):
    cert, key = certificate(tmp_path, "broker")
    settings = [f"certfile {cert}", f"keyfile {key}", f"password_file {tmp_path}/users"]
    broker = Mosquitto(tmp_path, *settings)
    subprocess.run(["mosquitto_passwd", "-c", "-b", tmp_path / "users", "line", "s3cret"], check=True)
    (tmp_path / "right").write_text("s3cret\r\n")
    (tmp_path / "wrong").write_text("s3cret-old")
    flags = ["--mqtt", broker.url.replace("mqtt", "mqtts"), "--mqtt-user", "line", "--mqtt-password-file"]
    said = []
    with broker, Subscriber(broker, ("line", "s3cret"), cert) as subscriber:
        for more, words in [
            ([tmp_path / "right"], "certificate verify failed"),
            ([tmp_path / "wrong", "--mqtt-ca", cert], "refuses us: not authorized"),
        ]:
            with ScorerLog() as log, log.outputs(*flags, *more) as node:
                said += [wait_until(log.outputs_alarms)["mqtt"], node.log]
                assert words in said[-2]
        assert not subscriber.messages
        with ScorerLog() as log, log.outputs(*flags, tmp_path / "right", "--mqtt-ca", cert) as node:
            said += [subscriber.status(lambda status: status["state"] == "online"), node.log]
            node.process.terminate()
            node.finish()
            subscriber.status(lambda status: status["state"] == "offline")
    assert "s3cret" not in str(said)


def test_a_topic_that_the_broker_denies_is_an_alarm(tmp_path):
    (tmp_path / "acl").write_text("topic readwrite coilscan/status\n")
    with (
        Mosquitto(tmp_path, "allow_anonymous true", f"acl_file {tmp_path}/acl") as broker,
        ScorerLog() as log,
        log.outputs("--mqtt", broker.url),
    ):
        log.start("A")
        assert "not authorized" in wait_until(lambda: log.outputs_alarms().get("mqtt: refused"))


@pytest.mark.parametrize("version", ["5", "3.1.1"])
def test_a_broker_that_denies_the_live_values_still_gets_the_alarms(version, tmp_path):
    (tmp_path / "acl").write_text("topic readwrite coilscan/status\ntopic readwrite coilscan/+/alarm\n")
    with (
        Mosquitto(tmp_path, "allow_anonymous true", f"acl_file {tmp_path}/acl") as broker,
        Subscriber(broker) as subscriber,
        ScorerLog() as log,
        log.outputs("--mqtt", broker.url, "--mqtt-version", version),
    ):
        subscriber.status(lambda status: north(status))
        log.start("A")
        log.tell("alarm", name="hot")
        wait_until(lambda: subscriber.on("north/alarm"), "the alarm", 30)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_queued_alarms_outlast_the_node(how, tmp_path):
    with broker_and_subscriber(tmp_path) as (broker, subscriber), ScorerLog() as log:
        broker.stop()
        with log.outputs("--mqtt", broker.url) as node:
            for coil in "ABCD":
                log.start(coil)
                log.tell("alarm", name="hot")
                log.end()
            log.start("E")
            log.tell("alarm", name="hot")
            wait_until(lambda: log.first_record() > 0 and "mqtt" in log.outputs_alarms(), "coils' release")
            node.process.send_signal(how)
        with log.outputs("--mqtt", broker.url):
            broker.start()
            wait_until(lambda: any(alarm.get("current") for alarm in subscriber.on("north/alarm")))
            status = subscriber.status(lambda status: status["state"] == "online")
    alarms = [alarm for alarm in subscriber.on("north/alarm") if alarm["event"] == "alarm"]
    assert {alarm["coil"]: alarm["current"] for alarm in alarms} == dict.fromkeys("ABCD", False) | {"E": True}
    assert [end["coil"] for end in subscriber.on("coil_end")][:4] == list("ABCD")
    assert (status["dropped"], status["dropped_alarms"]) == (0, 0)


@pytest.mark.parametrize(
    "limits",
    [
        ["max_packet_size 2000", "max_inflight_messages 1"],
        ["retain_available false"],
        ["max_qos 0"],
        ["max_packet_size 2000", "retain_available false", "max_qos 0"],
    ],
    ids=" ".join,
)
def test_the_brokers_limits_are_kept_and_every_event_arrives(limits, tmp_path):
    with (
        Mosquitto(tmp_path, "allow_anonymous true", *limits) as broker,
        Subscriber(broker) as subscriber,
        ScorerLog() as log,
        log.outputs("--mqtt", broker.url) as node,
    ):
        log.set_source(coil="x" * 1500)  # the outputs hear of it at the scorer's next beat
        subscriber.status(lambda status: "left_out" in status or "x" * 1500 in str(status))
        log.start("A")
        for number in range(15):
            log.tell("alarm", name=f"limit {number}")
            log.tell("alarm_cleared", name=f"limit {number}")
        log.tell("alarm", name="lasting")
        status = subscriber.status(lambda status: "lasting" in str(status.get("alarms")))
        log.end(verdict="hold", reasons=["mean: too hot"], profile_along=[1e3 / 7] * 100)
        (end,) = wait_until(lambda: subscriber.on("coil_end"))
        assert "offline" not in [each["state"] for each in subscriber.on("/status")]
        node.process.kill()
        subscriber.status(lambda status: status["state"] == "offline")
    small = "max_packet_size 2000" in limits
    assert (status.get("left_out"), status["dropped"]) == (["nodes"] if small else None, 0)
    assert (end.get("left_out"), end["verdict"]) == (["profile_along"] if small else None, "hold")
    assert len(subscriber.on("north/alarm")) == 32 and not subscriber.on("@line/alarm")


def test_an_alarm_that_cannot_fit_is_counted(tmp_path):
    with (
        Mosquitto(tmp_path, "allow_anonymous true", "max_packet_size 600") as broker,
        Subscriber(broker) as subscriber,
        ScorerLog() as log,
        log.outputs("--mqtt", broker.url),
    ):
        log.start("A")
        log.tell("alarm", name="x" * 700)
        assert "too large" in wait_until(lambda: log.outputs_alarms().get("mqtt: refused"))
        subscriber.status(lambda status: status.get("dropped_alarms") == 1)
