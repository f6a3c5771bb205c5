"""What is taken for an image or a PDF, and what is refused."""

from base64 import b64encode, encodebytes, urlsafe_b64encode
from io import BytesIO

import pytest
from PIL import Image

from media import data_url, image, noise, pdf
from ponder.errors import PonderError
from ponder.media import intake
from ponder.models.providers import rules_for
from ponder.records.messages.parts import FilePart, ImagePart


def file(text, name="scan"):
    return FilePart(type="file", file={"file_data": text, "filename": name})


def taken(data):
    [upload] = intake.take_in([file(data_url(data))])
    assert upload.data == data
    return upload.attachment


def test_the_bytes_tell_the_type_whatever_is_declared():
    formats = ("PNG", "JPEG", "GIF", "WEBP")
    parts = [file(data_url(image(format=each), "text/html")) for each in formats]
    found = [upload.attachment for upload in intake.take_in(parts)]
    assert [(each.media_type, each.width, each.height) for each in found] == [
        (f"image/{each.lower()}", 64, 48) for each in formats
    ]


def test_a_pdf_is_measured_by_its_pages_and_its_text():
    found = taken(pdf(pages=3, text="Twelve bytes"))
    assert (found.media_type, found.pages, found.text_bytes) == ("application/pdf", 3, 36)


def test_base64_is_read_bare_wrapped_unpadded_or_in_its_url_safe_form():
    data = noise(1000) + b"\0"
    forms = [b64encode(data), encodebytes(data), urlsafe_b64encode(data).rstrip(b"=")]
    assert {upload.data for upload in intake.take_in([file(f.decode()) for f in forms])} == {data}


def test_a_name_loses_its_folders_and_its_control_characters():
    [upload] = intake.take_in([file(data_url(image()), "C:\\scans/../a\x1b[2J\n.png")])
    assert upload.attachment.name == "a[2J.png"


def bomb():
    Image.new("1", (12_000, 12_000)).save(saved := BytesIO(), "PNG")
    return saved.getvalue()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "scan is empty"),
        (noise(9000)[:5000], "scan is damaged"),
        (image(format="JPEG", size=(900, 900))[:2000], "scan is damaged"),
        (pdf()[:60], "scan is damaged"),
        (b"<svg xmlns='http://www.w3.org/2000/svg'/>", "of a type that is not allowed"),
        (image(format="TIFF"), "scan is of the type TIFF, which is not allowed"),
        (pdf(pages=1001), "1,001 pages, and the limit is 1,000"),
        (bomb(), "144,000,000 pixels"),
    ],
    ids=["empty", "png", "jpeg", "pdf", "svg", "tiff", "pages", "pixels"],
)
def test_a_bad_file_is_refused_by_name(data, cause):
    with pytest.raises(PonderError, match=cause) as refused:
        intake.take_in([file(data_url(image()), "sound"), file(data_url(data))])
    assert refused.value.code == "invalid_attachment"


@pytest.mark.parametrize("url", ["http://example.com/a.png", "file:///etc/hosts", "s3://a/b.png"])
def test_only_an_https_link_is_taken_and_only_for_an_image(url):
    with pytest.raises(PonderError, match="Ponder fetches nothing"):
        intake.take_in([ImagePart(type="image_url", image_url=url)])
    with pytest.raises(PonderError, match="Ponder fetches nothing"):
        intake.take_in([file("https://example.com/a.pdf")])


def test_a_file_that_takes_too_long_is_refused(monkeypatch):
    monkeypatch.setattr(intake, "_GAUGE_SECONDS", 0.001)
    with pytest.raises(PonderError, match="scan took over"):
        taken(pdf())


@pytest.mark.parametrize(
    ("model", "picture", "page"),
    [
        ("anthropic/claude-opus-4-7", 4784, 4784),
        ("bedrock/us.anthropic.claude-sonnet-4-6", 4784, 4784),
        ("openai/gpt-4o", 1445, 1445),
        ("openai/gpt-4o-mini", 48_169, 48_169),
        ("openai/gpt-5", 24_600, 24_600),
        ("openai/gpt-5.6", 38_438, 24_600),
        ("gemini/gemini-3-pro-preview", 2240, 2240),
        ("vertex_ai/gemini-2.0-flash", 9288, 3400),
    ],
)
def test_tokens_are_bounded_by_pixels_and_pages_and_not_by_bytes(model, picture, page):
    sight, tiny = rules_for(model).sight, taken(image(size=(8, 8)))
    assert sight.tokens(tiny.model_copy(update={"width": 4000, "height": 4000})) == picture
    assert sight.tokens(tiny.model_copy(update={"pages": 10, "text_bytes": 7})) == 10 * page + 7
