// The other end of process.js.
const loading = import(process.argv[2]);

process.on("message", async ({ id, name, argument }) => {
  try {
    process.send({ id, value: await (await loading)[name](argument) });
  } catch (error) {
    process.send({ id, error });
  }
});

// Leave through "exit", which writes the CPU profile and ends any server that the module started.
for (const event of ["disconnect", "SIGINT"]) process.on(event, () => process.exit());
