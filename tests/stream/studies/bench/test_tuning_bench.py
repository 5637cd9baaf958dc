from coilscan.stream.studies.bench.tuning import measure


def test_every_row_is_measured_and_the_sweep_gives_the_same_scores():
    rows = measure(scans=1000, coils=1, edges=1000)
    assert [row.ours for row in rows if "differ" in row.what] == [0, 0]
    timed = [row for row in rows if "differ" not in row.what]
    assert len(timed) == 8
    assert all(row.ratio == row.ours / row.against > 0 for row in timed)
