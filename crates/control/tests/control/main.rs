mod destination;
mod options;
mod session;
