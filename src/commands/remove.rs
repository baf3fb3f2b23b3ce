//! `--remove`: an instance goes to the trash, and does not come back by itself.

use anyhow::{Context as _, Result, bail};

use crate::context::Context;
use crate::lifecycle::Claim;
use crate::os::draft;
use crate::store::instance::{self, Id, Instance, NewerFormat};
use crate::store::trash::Reason;
use crate::target::{Choice, Target};
use crate::ui::{self, Failure};

pub fn run(cx: &Context, choice: &Choice, id: Option<&str>) -> Result<u8> {
    let id = match id {
        Some(_) if *choice != Choice::Usual => bail!(Failure::usage("give --remove a name or an id, not both")),
        Some(id) => Id::parse(id).ok_or(Failure::usage(format!("`{id}` is not an instance's id")).hint(SEE_LIST))?,
        None => Target::here(cx, choice)?.id(),
    };
    let dir = cx.store.instance_dir(id);
    let missing = || Failure::new(Failure::GENERAL, format!("there is no instance {id}")).hint(SEE_LIST);
    let claim = Claim::unused(cx, &dir)?.ok_or_else(missing)?;
    if let Some(newer) = Instance::load(&dir).err().filter(anyhow::Error::is::<NewerFormat>) {
        return Err(newer);
    }
    let project = instance::recorded_root(&dir).map_or("?".into(), |root| cx.short(&root));
    draft::write(&cx.store.tombstone(id), b"")?;
    claim.trash(Reason::Removed).with_context(|| format!("cannot remove {id}"))?;
    ui::print(format!("Moved {project}'s instance to the trash. To get its history back: claudebox --adopt {id}\n"))?;
    Ok(0)
}

pub const SEE_LIST: &str = "`claudebox --list` shows them";
