// The latest reports, kept in this browser so that a reload loses none. The server keeps no scan.
"use strict";

const REPORTS_KEPT = 5;
const KEPT_FOR_MS = 30 * 24 * 3600 * 1000;

/** A report has the `time` at which its scan was first mapped, which is also its key. */
const keptReports = {
  put: (report) => inReportStore("readwrite", (store) => store.put(report)),
  remove: ({ time }) => inReportStore("readwrite", (store) => store.delete(time)),

  /** Promises them, newest first, and forgets those that are too old or too many. */
  async all() {
    const found = (await inReportStore("readonly", (store) => store.getAll())).toReversed();
    const isKept = ({ time }, place) => place < REPORTS_KEPT && Date.now() - time < KEPT_FOR_MS;
    await Promise.all(found.filter((report, place) => !isKept(report, place)).map(this.remove));
    return found.filter(isKept);
  },
};

/** Promises the result of the request that `use(store)` makes, once its transaction is complete. */
function inReportStore(mode, use) {
  return new Promise((resolve, reject) => {
    const opening = indexedDB.open("cvelens");
    opening.onupgradeneeded = () => opening.result.createObjectStore("reports", { keyPath: "time" });
    opening.onerror = () => reject(opening.error);
    opening.onsuccess = () => {
      const transaction = opening.result.transaction("reports", mode);
      const request = use(transaction.objectStore("reports"));
      transaction.oncomplete = () => resolve(request.result);
      transaction.onabort = () => reject(transaction.error);
      opening.result.close();
    };
  });
}

/** A copy of a file, which stays readable when the next scan is saved under the same name. */
async function snapshot(file) {
  const content = await new Response(file.stream()).blob().catch(() => {
    throw new Error(`${file.name}: the file cannot be read`);
  });
  return new File([content], file.name);
}
