"""Starts an `invoice`, pays it and follows it to its end. It needs a key with the scope `execute`."""

from stepwell import Client

client = Client()
lines = [{"cents": 1250, "quantity": 2}, {"cents": 499, "quantity": 1}]
run = client.start("invoice", {"number": "INV-7", "lines": lines}, idempotency_key="invoice-INV-7")

# If the run is not waiting yet, the event is kept for it.
client.publish("paid", "INV-7", {"payer": "Accounts"}, event_id="payment-INV-7")

for event in client.watch(run["run_id"]):
    if event["kind"].endswith(".completed"):
        print(event["name"], "is done")

ended = client.get(run["run_id"])["run"]
print(ended["status"], ended["output"], sep=": ")
