mod destination;
mod options;
mod session;
mod socket;
