"""The monitor's frames, read as the page reads them."""

import json

import numpy as np


def unpack(data):
    length = int.from_bytes(data[:4], "little")
    floats = np.frombuffer(data, "<f4", offset=4 + length)

    def revive(value):
        if "floats" in value:
            return floats[value["floats"][0] :][: value["floats"][1]]
        if "cells" in value:
            value["cells"] = value["cells"].reshape(value["count"], value["depth"])
        return value

    return json.loads(data[4 : 4 + length], object_hook=revive)
