"""The example service answers on loopback."""

from services import HERE, post, running_service


def test_the_service_answers_rows_and_explains_bad_ones():
    with running_service(HERE / "file" / "models" / "v1-c45.cdtree") as port:
        assert post(port, '{"sky": "sun", "day": "2020-01-02"}') == (200, {"prediction": "yes"})
        status, reply = post(port, '{"sky": "sun"}')
        assert status == 400
        assert "'day'" in reply["error"]
        assert post(port, "not JSON")[0] == 400
