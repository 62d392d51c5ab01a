// The flow that endpoint.py answers. Both read the secret from STEPWELL_FLOW_SECRET.
import { httpFlow } from "stepwell";

export default httpFlow({
  name: "parcel",
  description: "Send a parcel, waiting for a signature when it is valuable",
  url: process.env.PARCEL_URL ?? "http://127.0.0.1:8090",
});
