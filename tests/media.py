"""Images and PDFs for the tests, and what a model was sent of them."""

import random
from base64 import b64decode, b64encode
from io import BytesIO

from PIL import Image


def image(colour="red", size=(64, 48), format="PNG"):
    Image.new("RGB", size, colour).save(file := BytesIO(), format)
    return file.getvalue()


def noise(size_bytes, seed=0):
    """A PNG that does not compress."""
    side = int((size_bytes / 3) ** 0.5) + 1
    pixels = random.Random(seed).randbytes(side * side * 3)
    Image.frombytes("RGB", (side, side), pixels).save(file := BytesIO(), "PNG", compress_level=0)
    return file.getvalue()


def pdf(pages=1, text="Invoice 1042"):
    """With no table of offsets, which readers rebuild."""
    kids = " ".join(f"{4 + number} 0 R" for number in range(pages))
    stream = f"BT /F1 9 Tf 9 700 Td ({text}) Tj ET"
    font = "<</Font <</F1 <</Type /Font /Subtype /Type1 /BaseFont /Helvetica>> >> >>"
    page = (
        f"<</Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents 3 0 R /Resources {font}>>"
    )
    objects = [
        "<</Type /Catalog /Pages 2 0 R>>",
        f"<</Type /Pages /Kids [{kids}] /Count {pages}>>",
        f"<</Length {len(stream)}>>\nstream\n{stream}\nendstream",
        *[page] * pages,
    ]
    body = "".join(f"{number} 0 obj\n{each}\nendobj\n" for number, each in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R>>\n%%EOF\n".encode()


def data_url(data, media_type="image/png"):
    return f"data:{media_type};base64,{b64encode(data).decode()}"


def image_part(data):
    return {"type": "image_url", "image_url": {"url": data_url(data)}}


def files_in(request):
    """The bytes of each file in a request to the scripted model, or else its URL."""
    lists = [m["content"] for m in request.body["messages"] if isinstance(m["content"], list)]
    parts = [part for content in lists for part in content if part["type"] != "text"]
    urls = [part.get("image_url", {}).get("url") or part["file"]["file_data"] for part in parts]
    return [b64decode(url.partition(",")[2]) if url.startswith("data:") else url for url in urls]
