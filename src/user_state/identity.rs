//! Who each named account is logged in as, and who it was when it was first used. A browser that is signed in as
//! another client makes a new login someone else's, and Claude says nothing.

use std::io;
use std::path::PathBuf;

use crate::claude::Base;
use crate::claude::person::Person;
use crate::model::{Account, short_digest};
use crate::os::{draft, fs};
use crate::store::Store;

pub fn logged_in(account: &Account) -> io::Result<Option<Person>> {
    Person::in_state_file(&Base::Custom(account.dir.clone()).state_file())
}

pub fn remembered(store: &Store, account: &Account) -> io::Result<Option<Person>> {
    fs::read_record(&record(store, account))
}

pub fn remember(store: &Store, account: &Account, person: &Person) -> io::Result<()> {
    store.create()?;
    fs::create_private_dir(&store.bases_dir())?;
    draft::write_json(&record(store, account), person)
}

/// It is kept in the store, since the account's folder may be the user's own.
pub fn record(store: &Store, account: &Account) -> PathBuf {
    let key = [b"person at ", account.dir.as_os_str().as_encoded_bytes()].concat();
    store.bases_dir().join(format!("{}.json", short_digest(&key)))
}
