"""Fills and searches a graph through a real model, all-MiniLM-L6-v2, served on loopback.

No question shares a word with its answer, so only the vectors can find it.
"""

import importlib
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/e2e"))

from support.embeddings import EmbeddingServer, Model

support = importlib.import_module("support")

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
SCHEMA = 'node Note { body: String @key  v: Vector(384) @embed("body") @index }'
NEAREST = """query q($text: String) {
  match { $n: Note } return { $n.body } order { nearest($n.v, $text) } limit 1 }"""
ANSWERS = {
    "feline nap": "The cat sleeps on the sofa all afternoon.",
    "baking a loaf": "Knead the dough and leave it in a hot oven until the bread is brown.",
    "equities dropped": "The stock market fell sharply today.",
    "storm forecast": "Heavy rain and strong wind are expected tomorrow.",
    "SQL performance tuning": "An index makes the database answer queries faster.",
    "soccer victory": "Our football team won the match with a late goal.",
}


def load_model() -> Model:
    download = importlib.import_module("huggingface_hub").hf_hub_download
    tokenizer = importlib.import_module("tokenizers").Tokenizer.from_file(
        download(REPOSITORY, "tokenizer.json")
    )
    session = importlib.import_module("onnxruntime").InferenceSession(
        download(REPOSITORY, "onnx/model.onnx")
    )

    def embed(text: str) -> list[float]:
        encoding = tokenizer.encode(text)
        ids, mask = np.array([encoding.ids]), np.array([encoding.attention_mask])
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": ids * 0}
        return list(session.run(None, inputs)[0][mask == 1].mean(axis=0).tolist())

    return lambda texts, _: [embed(text) for text in texts]


def main() -> None:
    with closing(EmbeddingServer(load_model())) as server, tempfile.TemporaryDirectory() as scratch:
        graph = support.Graph(Path(scratch) / "notes.omni", scratch, server.env)
        graph.init(SCHEMA)
        graph.load([support.node("Note", body=answer) for answer in ANSWERS.values()])
        print(graph.run("embed").stdout, end="")
        for question, answer in ANSWERS.items():
            found = graph.rows(NEAREST, params={"text": question})[0]["n.body"]
            print(f"{question}: {found}")
            if found != answer:
                raise SystemExit(f"expected: {answer}")


if __name__ == "__main__":
    main()
