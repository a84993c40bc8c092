"""Copies a MarianMT folder with one change, as transformers or an accident might make it. It needs no NumPy."""

import array
import json
import math
import shutil
import struct
import sys
from pathlib import Path


def read_tensors(path: Path) -> tuple[dict[str, list[int]], dict[str, list[float]]]:
    content = path.read_bytes()
    (size,) = struct.unpack_from("<Q", content)
    header = json.loads(content[8 : 8 + size])
    del header["__metadata__"]
    data = content[8 + size :]
    values = {name: list(array.array("f", data[slice(*entry["data_offsets"])])) for name, entry in header.items()}
    return {name: entry["shape"] for name, entry in header.items()}, values


def main() -> None:
    source, change, target, *words = sys.argv[1:]
    folder = Path(shutil.copytree(source, target))
    config = json.loads((folder / "config.json").read_text())
    shapes, values = read_tensors(folder / "model.safetensors")
    width = config["d_model"]
    scale = math.sqrt(width)

    if change == "config":
        config[words[0]] = json.loads(words[1])
    elif change == "without":
        values = {name: tensor for name, tensor in values.items() if words[0] not in name}
    elif change == "doubled":
        values[words[0]] = [2 * value for value in values[words[0]]]
    elif change == "unscaled":  # The same function, with scale_embedding off.
        config["scale_embedding"] = False
        values["model.shared.weight"] = [value * scale for value in values["model.shared.weight"]]
        for part in ("weight", "bias"):
            name = f"model.decoder.layers.{config['decoder_layers'] - 1}.final_layer_norm.{part}"
            values[name] = [value / scale for value in values[name]]
    elif change == "shifted":  # The same function, with a start token whose row is not zero.
        shift = [0.1 * math.sin(i) for i in range(width)]
        values["model.shared.weight"] = [x + shift[i % width] for i, x in enumerate(values["model.shared.weight"])]
        for layer in ("model.encoder.layers.0.self_attn.", "model.decoder.layers.0.self_attn."):
            for row in range(width):
                values[layer + "out_proj.bias"][row] -= scale * shift[row]
                for part in "qkv":
                    weights = values[f"{layer}{part}_proj.weight"][row * width : (row + 1) * width]
                    product = sum(a * b for a, b in zip(weights, shift, strict=True))
                    values[f"{layer}{part}_proj.bias"][row] -= scale * product

    header, data = {}, b""
    for name, tensor in values.items():
        raw = array.array("f", tensor).tobytes()
        if change == "bfloat16":
            raw = array.array("H", raw)[1::2].tobytes()
        kind = "BF16" if change == "bfloat16" else "F32"
        header[name] = {"dtype": kind, "shape": shapes[name], "data_offsets": [len(data), len(data) + len(raw)]}
        data += raw
    if change == "header":
        header["final_logits_bias"][words[0]] = json.loads(words[1])
    text = json.dumps(header).encode()
    (folder / "model.safetensors").write_bytes(struct.pack("<Q", len(text)) + text + data)
    (folder / "config.json").write_text(json.dumps(config))


if __name__ == "__main__":
    main()
