/** The CPU time in ms that this process, with all its threads, spends until `work` is done. */
export async function cpuTime(work) {
  const start = process.cpuUsage();
  await work();
  const { user, system } = process.cpuUsage(start);
  return (user + system) / 1000;
}
