import configparser
import difflib
import json
import struct
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from greycard.colorimetry.spaces import xyz_from_xy
from greycard.colorimetry.temperature import temperature_and_tint, xy_from_temperature
from greycard.errors import FileError, GreycardError
from greycard.files.editors import camconst, darktable, lightroom, rawtherapee
from greycard.files.editors.edit import edit_file
from greycard.files.editors.matrices import AdobeProfile

CAMERA_FROM_XYZ = np.array([[0.5858, -0.0211, -0.0930], [-0.8254, 1.6018, 0.2354], [-0.1732, 0.1888, 0.7448]])
D50 = xyz_from_xy((0.3457, 0.3585))
RDF, CRS, DARKTABLE = "http://www.w3.org/1999/02/22-rdf-syntax-ns#", lightroom.CRS, darktable.NAMESPACE


def xmp(description):
    head = f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="{RDF}">'
    return f"{head}{description}</rdf:RDF></x:xmpmeta>".encode()


def properties(content, namespace):
    """Read the top-level properties with another parser."""
    found = []
    for description in ElementTree.fromstring(content).iterfind(f"{{{RDF}}}RDF/{{{RDF}}}Description"):
        found += [*description.attrib.items(), *((child.tag, child.text) for child in description)]
    names = [name for name, _ in found if name.startswith(f"{{{namespace}}}")]
    assert len(names) == len(set(names))
    return {name.partition("}")[2]: value for name, value in found if name in names}


def for_lightroom(old, overwrite=False):
    return lightroom.edit(old, D50, Path("a.CR2"), overwrite=overwrite)


def for_rawtherapee(old, overwrite=False):
    return rawtherapee.edit(old, D50, "TWO_DEGREES", overwrite=overwrite)


def changed_lines(old, new):
    lines = difflib.ndiff(old.decode().splitlines(True), new.decode().splitlines(True))
    return [line for line in lines if line[0] in "+-"]


def test_adobes_isotherm_of_325_mired_passes_through_its_own_point():
    u, v = 0.24702, 0.34655
    assert_allclose(temperature_and_tint(np.array([3 * u, 2 * v, 4 - u - 10 * v])), [1e6 / 325, 0], atol=0.1)


@given(st.floats(2000, 2850) | st.floats(3340, 20000), st.floats(-0.03, 0.03))
def test_adobes_other_numbers_are_robertsons(kelvin, duv):
    import colour

    xy = xy_from_temperature(kelvin, duv)
    expected_kelvin, expected_duv = colour.temperature.uv_to_CCT_Robertson1968(colour.xy_to_UCS_uv(xy))
    assert_allclose(temperature_and_tint(xyz_from_xy(xy)), [expected_kelvin, 3000 * expected_duv], atol=0.5)


@pytest.mark.parametrize(
    ("neutral", "observer", "kelvin", "green"),
    [
        ((0.62, 1, 0.42), "TWO_DEGREES", 3356, 0.9410),
        ((0.42, 1, 0.66), "TWO_DEGREES", 5592, 0.9127),
        ((0.62, 1, 0.42), "TEN_DEGREES", 3320, 0.8731),  # These two gave grey in RawTherapee 5.9.
        ((0.42, 1, 0.66), "TEN_DEGREES", 5574, 0.8755),
    ],
)
def test_rawtherapees_numbers(neutral, observer, kelvin, green):
    found = rawtherapee.temperature_and_green(np.linalg.solve(CAMERA_FROM_XYZ, neutral), observer)
    assert_allclose(found, [kelvin, green], rtol=1e-3)


def test_rawtherapees_table_of_cameras_is_json_with_comments(tmp_path):
    (path := tmp_path / "camconst.json").write_text(
        """/* "make_model": "None" */ {"camera_constants": [
        {"make_model": ["Maker One", "Maker //1"], // Its "aliases".
         "dcraw_matrix": [10000, 0, 0, 0, 5000, 0, 0, 0, 2500]},
        {"make_model": "Maker Two", "ranges": {"white": 4000}}]}"""
    )
    matrices = camconst.read_matrices(path)
    assert list(matrices) == ["MAKER ONE", "MAKER //1"]
    assert_allclose(matrices["MAKER ONE"], np.diag([1, 0.5, 0.25]))


def test_the_newest_rawtherapee_is_found_off_the_path(tmp_path, monkeypatch):
    for version in ("5.9", "5.11"):
        (tmp_path / version).mkdir()
        entry = {"make_model": version, "dcraw_matrix": [1] * 9}
        (tmp_path / version / "camconst.json").write_text(json.dumps({"camera_constants": [entry]}))
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(camconst, "_INSTALLED", [str(tmp_path / "*")])
    assert list(camconst.installed_matrices.__wrapped__()) == ["5.11"]


def test_a_light_beyond_the_sliders_is_named():
    candle = xyz_from_xy(xy_from_temperature(1300))
    for edit in (lightroom.edit(b"", candle, Path("a.CR2")), rawtherapee.edit(b"", candle, "TWO_DEGREES")):
        assert "beyond" in edit.notes[0]
        assert edit.setting.startswith(("2000 K", "1500 K"))


def test_a_new_lightroom_sidecar():
    balance = {"WhiteBalance": "Custom", "Temperature": "5001", "Tint": "+10", "HasSettings": "True"}
    assert properties(for_lightroom(b"").content, CRS) == balance | {"Version": "15.4", "ProcessVersion": "15.4"}


@pytest.mark.parametrize("name", ["camera_raw_elements", "canon_eos_6d_lossy", "lightroom4_custom_wb"])
def test_real_sidecars_change_in_their_balance_alone(shared, name):
    old = (shared / f"files/sidecars/{name}.xmp").read_bytes()
    assert (for_lightroom(old).content is None) == (name != "camera_raw_elements")
    new = for_lightroom(old, overwrite=True).content
    balance = {"WhiteBalance": "Custom", "Temperature": "5001", "Tint": "+10"}
    assert properties(new, CRS) == properties(old, CRS) | balance
    assert all(any(word in line for word in (*balance, "xmlns:crs")) for line in changed_lines(old, new))
    assert for_lightroom(new).content == new


@pytest.mark.parametrize(
    "description",
    [
        '<rdf:Description xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmp:Label="é &amp; a>b"/>',
        f"<rdf:Description xmlns:c='{CRS}' c:WhiteBalance = 'Auto' c:Tint='3'></rdf:Description>",
        f'<rdf:Description><WhiteBalance xmlns="{CRS}">As Shot</WhiteBalance><Tint xmlns="{CRS}"/></rdf:Description>',
        '<rdf:Description xmlns:crs="urn:another" crs:Temperature="1"/>',
        f'<!-- crs:WhiteBalance="Custom" --><rdf:Description/><rdf:Description xmlns:crs="{CRS}"/>',
    ],
)
def test_any_spelling_of_xmp_is_merged(description):
    found = properties(for_lightroom(xmp(description)).content, CRS)
    assert (found["WhiteBalance"], found["Temperature"], found["Tint"]) == ("Custom", "5001", "+10")


def test_a_looks_own_settings_are_neither_read_nor_changed():
    look = '<crs:Look><rdf:Description crs:WhiteBalance="Custom" crs:Temperature="9000"/></crs:Look>'
    new = for_lightroom(xmp(f'<rdf:Description xmlns:crs="{CRS}">{look}</rdf:Description>')).content
    assert look.encode() in new
    assert properties(new, CRS)["Temperature"] == "5001"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (xmp("<rdf:Description>"), "not well-formed"),
        (b"<html/>", "no rdf:Description"),
        (b'<!DOCTYPE a [<!ENTITY b "c">]>' + xmp("<rdf:Description/>"), "document type"),
        (xmp("<rdf:Description/>").decode().encode("utf-16"), "UTF-8"),
    ],
)
def test_a_sidecar_that_is_not_understood_is_left_alone(tmp_path, content, cause):
    path = tmp_path / "a.xmp"
    path.write_bytes(content)
    with pytest.raises(FileError, match=f"a.xmp.*{cause}"):
        edit_file(path, lambda old: for_lightroom(old, overwrite=True))
    assert path.read_bytes() == content


def test_the_sidecar_of_another_raw_with_the_same_stem_is_refused(tmp_path):
    old = xmp('<rdf:Description xmlns:p="http://ns.adobe.com/photoshop/1.0/" p:SidecarForExtension="NEF"/>')
    assert lightroom.edit(old, D50, tmp_path / "a.CR2").content
    (tmp_path / "a.NEF").touch()
    with pytest.raises(GreycardError, match=r"belongs to a\.NEF"):
        lightroom.edit(old, D50, tmp_path / "a.CR2")


def test_a_linked_sidecar_stays_a_link_with_its_permissions(tmp_path):
    real, link = tmp_path / "real.xmp", tmp_path / "a.xmp"
    real.touch(0o600)
    link.symlink_to(real)
    edit_file(link, for_lightroom)
    assert (link.is_symlink(), real.stat().st_mode & 0o777, b"5001" in real.read_bytes()) == (True, 0o600, True)


def sections(content):
    parser = configparser.ConfigParser(interpolation=None)
    parser.read_string(content.decode())
    return {name: dict(section) for name, section in parser.items()}


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_a_real_profile_changes_in_its_balance_alone(shared, newline):
    old = (shared / "files/sidecars/rawtherapee_4.2.NEF.pp3").read_bytes().replace(b"\n", newline)
    new = for_rawtherapee(old).content
    assert sections(new) == sections(old) | {"White Balance": sections(for_rawtherapee(b"").content)["White Balance"]}
    assert len(changed_lines(old, new)) == 9
    assert new.count(b"\n") == new.count(newline)
    assert for_rawtherapee(new).content == new


@pytest.mark.parametrize(
    ("lines", "kept"),
    [
        ("Setting=Camera", False),
        ("Setting=autitcgreen\nTemperatureBias=0", False),
        ("Setting=autold\nTemperatureBias=0.1", True),
        ("Setting = Custom", True),
        ("Setting=Tungsten", True),
        ("Enabled=false\nSetting=Camera", True),
    ],
)
def test_a_balance_chosen_in_rawtherapee_is_kept(lines, kept):
    old = f"[Locallab]\nTemperature=1\n[White Balance]\n{lines}".encode()
    assert (for_rawtherapee(old).content is None) == kept
    new = sections(for_rawtherapee(old, overwrite=True).content)
    assert (new["Locallab"], new["White Balance"]["setting"]) == ({"temperature": "1"}, "Custom")


def test_a_profile_without_the_section_gains_it_and_other_text_is_refused():
    assert list(sections(for_rawtherapee(b"[General]\nRank=3").content))[1:] == ["General", "White Balance"]
    with pytest.raises(GreycardError, match="not a RawTherapee profile"):
        for_rawtherapee(b"shopping list")


IMPORTED = xmp(
    f'<rdf:Description xmlns:xmp="urn:xmp" xmlns:dt="{DARKTABLE}" xmp:Rating="4" dt:history_end="0">'
    "<dt:history><rdf:Seq/></dt:history></rdf:Description>"
)


@pytest.mark.parametrize("old", [b"", IMPORTED])
def test_darktable_gets_one_step_and_a_history_is_never_touched(old):
    new = darktable.edit(old, np.array([0.5, 1, 0.8])).content
    (step,) = ElementTree.fromstring(new).iterfind(f".//{{{DARKTABLE}}}history/{{{RDF}}}Seq/{{{RDF}}}li")
    assert struct.unpack("<4f", bytes.fromhex(step.get(f"{{{DARKTABLE}}}params"))) == (2, 1, 1.25, 1)
    assert properties(new, DARKTABLE)["history_end"] == "1"
    assert (b'xmp:Rating="4"' in new) == bool(old)
    again = darktable.edit(new, np.array([0.4, 1, 0.8]))
    assert again.content is None
    assert "2.500, 1.000, 1.250" in again.why_kept


def test_adobes_profile_gives_the_numbers_that_camera_raw_wrote(shared):
    profile = AdobeProfile.read(shared / "files/raw/canon_eos_6d_lossy.dng")
    neutral = np.array([1, 0.996616, 0.995727]) / [2.158672, 1, 1.414752]  # AsShotNeutral over AnalogBalance.
    kelvin, tint = temperature_and_tint(profile.calibration.light_xyz(neutral))
    assert (round(kelvin / 50) * 50, round(tint)) == (6200, -1)  # Camera Raw shows steps of 50 K.
    assert (profile.fits("Canon EOS 6D"), profile.fits("Canon EOS 6D Mark II")) == (True, False)
