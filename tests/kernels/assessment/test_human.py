from coilscan.kernels.assessment import expert_scores


def test_an_experts_own_marks_are_left_out_of_their_reference():
    scores = expert_scores({"a": [100, 500], "b": [100, 500], "c": [100]})
    assert {expert: (score.ossr, score.ussr) for expert, score in scores.items()} == {
        "a": (0.5, 1),
        "b": (0.5, 1),
        "c": (1, 0.5),
    }


def test_a_lone_expert_has_nobody_to_be_scored_against():
    assert expert_scores({"a": [100]}) == {}
