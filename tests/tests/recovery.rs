//! Jobs that outlive their PEs, as a program sees it.

#[path = "recovery/campaign.rs"]
mod campaign;
#[path = "recovery/examples.rs"]
mod examples;
#[path = "recovery/outages.rs"]
mod outages;
#[path = "recovery/remains.rs"]
mod remains;
#[path = "recovery/scenarios.rs"]
mod scenarios;
