"""What the tests send to a station."""

from tests.station.lines import png

TOKEN = "0123456789abcdef"


def send(client, rgb, name="a.png", **query):
    return client.post("/inspect", params={"name": name, **query}, content=png(rgb)).json()
