"""Registers the `invoice` workflow and serves its tasks. It needs a key with the scope `worker`."""

import os

from stepwell import Client, Fatal, serve

INVOICE = {
    "steps": [
        {"id": "total", "kind": "task", "input": "${input.lines}"},
        {"id": "paid", "kind": "wait_event", "event": "paid", "key": "${input.number}", "timeout_ms": 86_400_000},
        {
            "id": "receipt",
            "kind": "task",
            "effect": "at_most_once",
            "input": {"cents": "${steps.total.output}", "payer": "${steps.paid.output.payer}"},
        },
    ],
    "output": "${steps.receipt.output}",
}


def total(lines, lease):
    if not lines:
        raise Fatal("An invoice needs at least one line.")
    return sum(line["cents"] * line["quantity"] for line in lines)


def receipt(payment, lease):
    return f"{payment['payer']} paid {payment['cents'] / 100:.2f}"


if __name__ == "__main__":
    tasks = {"total": total, "receipt": receipt}
    serve(Client(), f"python-{os.getpid()}", tasks, [{"id": "invoice", "body": INVOICE}])
