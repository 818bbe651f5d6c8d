from numpy.testing import assert_allclose

from greycard.studies.hel_or_wandell import experiments, figures, scene


def test_the_papers_distances_keep_their_order_and_size():
    ours = [experiments.distance_a_to_c(scene.munsell(), share) for share in (1, 0.3, -0.3)]
    assert_allclose(ours, [1.79, 5.57, 1.41], rtol=0.3)
    assert ours[2] < ours[0] < ours[1] < experiments.distance_a_to_c(scene.skin())


def test_reproduce_writes_every_figure_and_says_where_the_claim_holds(run, tmp_path):
    status, out, _ = run("reproduce", "hel-or-wandell", "-o", tmp_path)
    assert status == 0 and all((tmp_path / f"figure-{number}.png").stat().st_size > 10_000 for number in range(1, 11))
    rows = [line.split("|") for line in out.splitlines() if "/40" in line]
    (plain_all, painted_all), (plain_skin, painted_skin) = ([float(c.split("%")[0]) for c in row[3:5]] for row in rows)
    assert plain_all > plain_skin and painted_skin >= 92.5 > painted_all
    assert "On the unaltered portrait the paper's claim reverses" in out
    assert run("reproduce", "hel-or-wandell", "-o", tmp_path)[0] == 1


def test_figure_6_has_one_scale():
    left, right = figures.skin_distance().axes
    assert (left.get_xlim(), left.get_ylim()) == (right.get_xlim(), right.get_ylim())
