from keyspan.ipc import frames


def test_frames_keep_the_layout_that_old_bridges_speak():
    assert frames.frame(frames.MESSAGE, 258, b"hi") == bytes.fromhex("03 0000000000000102 00000002") + b"hi"
    assert (frames.HELLO, frames.REFUSED, frames.MESSAGE, frames.OVERSIZE, frames.RESUME) == (1, 2, 3, 4, 5)


def test_fields_survive_equals_signs_line_breaks_and_other_scripts():
    fields = {"target": "https://example.test/mcp?a=b", "space": "営業\n", "empty": ""}
    assert frames.unpack_fields(frames.pack_fields(fields)) == fields


def test_a_variable_that_is_not_unicode_does_not_spoil_the_others():
    packed = frames.pack_fields({"BROWSER": "caf\udce9", "role": "bridge"})
    assert frames.unpack_fields(packed)["role"] == "bridge"
