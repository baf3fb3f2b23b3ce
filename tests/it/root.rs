//! Which project a folder belongs to.

use crate::support::*;

#[track_caller]
fn assert_root(w: &World, cwd: &Path, root: &Path) {
    assert_eq!(w.run(cwd, ["--info", "--json"]).quiet().json()["root"], json!(root));
}

#[test]
fn subfolders_worktrees_and_links_share_the_main_checkout() {
    let w = World::new();
    let app = w.repo("app");
    symlink(&app, w.home.join("link")).unwrap();
    let inside = w.worktree(&app, "app/.claude/worktrees/x");
    let outside = w.worktree(&app, "elsewhere");
    let in_git_dir = [app.join(".git"), app.join(".git/refs"), app.join(".git/worktrees/elsewhere")];
    for cwd in [app.clone(), mkdir(app.join("a/b")), inside, mkdir(outside.join("c")), w.home.join("link/a")]
        .iter()
        .chain(&in_git_dir)
    {
        assert_root(&w, cwd, &app);
    }
}

#[test]
fn sha256_and_reftable_repositories_are_recognised() {
    let w = World::new();
    let sha256 = w.folder("sha256");
    w.git(&sha256, "init -q --object-format=sha256");
    w.git(&sha256, "commit -q --allow-empty -m first");
    w.git(&sha256, "checkout -q --detach");
    assert_root(&w, &w.worktree(&sha256, "linked"), &sha256);

    let reftable = w.folder("reftable");
    // Before 2.45, git cannot make one. These are the files that later versions leave for older tools.
    if w.sh(&reftable, "git init -q --ref-format=reftable").code != Some(0) {
        write(reftable.join(".git/HEAD"), "ref: refs/heads/.invalid\n");
        write(reftable.join(".git/refs/heads"), "this repository uses the reftable format\n");
        mkdir(reftable.join(".git/objects"));
    }
    assert_root(&w, &mkdir(reftable.join("src")), &reftable);
}

#[test]
fn a_hub_is_the_root_of_its_bare_repository() {
    let w = World::new();
    let main = w.hub();
    let hub = w.home.join("hub");
    for cwd in [&hub, &main, &hub.join(".bare"), &w.worktree(&hub, "outside")] {
        assert_root(&w, cwd, &hub);
    }
}

#[test]
fn bare_repositories_side_by_side_stay_apart() {
    let w = World::new();
    let origin = w.repo("origin");
    let org = w.folder("org");
    for name in ["a", "b"] {
        w.git(&org, &format!("clone -q --bare {} {name}.git", origin.display()));
        let bare = org.join(format!("{name}.git"));
        assert_root(&w, &w.worktree(&bare, &format!("org/{name}")), &bare);
    }
}

#[test]
fn a_submodule_is_its_own_project() {
    let w = World::new();
    let checkout = w.submodule();
    let root = w.home.join("super/.git/modules/s");
    assert_root(&w, &checkout, &root);
    assert_root(&w, &w.worktree(&checkout, "linked"), &root);
}

#[test]
fn clones_nested_repositories_and_plain_folders_are_their_own() {
    let w = World::new();
    let _ = w.repo("app");
    let nested = w.repo("app/vendor/lib");
    let plain = w.folder("notes/2026");
    w.git(&w.home, "clone -q app clone");
    for root in [nested, plain, w.home.join("clone")] {
        assert_root(&w, &root, &root);
    }
}

#[test]
fn a_repository_in_the_home_folder_does_not_swallow_what_is_below() {
    let w = World::new();
    w.git(&w.home, "init -q");
    assert_root(&w, &w.folder("notes"), &w.home.join("notes"));
    assert_root(&w, &w.home, &w.home);
}

#[test]
fn git_variables_and_config_have_no_say() {
    let mut w = World::new();
    let app = w.repo("app");
    let other = w.repo("other");
    write(app.join(".git/config"), "[broken");
    w.env.extend([("GIT_DIR", other.join(".git").into()), ("GIT_WORK_TREE", other.into())]);
    w.env.push(("GIT_CEILING_DIRECTORIES", app.clone().into()));
    assert_root(&w, &mkdir(app.join("src")), &app);
}

#[test]
fn an_invalid_git_folder_is_passed_over() {
    let w = World::new();
    let app = w.repo("app");
    mkdir(app.join("sub/.git"));
    assert_root(&w, &app.join("sub"), &app);
}

#[test]
fn an_orphaned_worktree_warns_and_does_not_join_the_repository_around_it() {
    let w = World::new();
    let lost = w.repo("lost");
    let _ = w.repo("outer");
    let orphan = w.worktree(&lost, "outer/orphan");
    remove(lost);
    let run = w.run(&mkdir(orphan.join("src")), NO_ARGS);
    w.snapshot("orphaned_worktree", &run.err);
    assert_eq!(run.call().path("CLAUDEBOX_ROOT"), orphan);
}

#[test]
fn a_folder_that_looks_like_a_git_dir_cannot_pose_as_another_project() {
    let w = World::new();
    let victim = w.repo("victim");
    let fake = w.repo("clone").join("fake");
    write(fake.join("HEAD"), "ref: refs/heads/main\n");
    write(fake.join("commondir"), format!("{}/.git\n", victim.display()));
    write(fake.join("gitdir"), "/nowhere/.git\n");
    assert_root(&w, &fake, &w.home.join("clone"));
    ["objects", "refs"].into_iter().for_each(|name| _ = mkdir(fake.join(name)));
    assert_root(&w, &fake, &fake);
}

#[test]
fn a_git_file_with_crlf_works() {
    let w = World::new();
    let app = w.repo("app");
    let linked = w.worktree(&app, "linked");
    write(linked.join(".git"), read(linked.join(".git")).replace('\n', "\r\n"));
    assert_root(&w, &linked, &app);
}

#[test]
#[cfg(target_os = "linux")]
fn odd_bytes_in_a_path_survive_and_are_escaped_for_people() {
    use std::os::unix::ffi::OsStrExt;
    let w = World::new();
    let app = w.repo(std::ffi::OsStr::from_bytes(b"a \xff\n\x1b[31m'$(x)\n"));
    let call = w.run(&w.worktree(&app, "linked"), NO_ARGS).quiet().call();
    assert_eq!(call.path("CLAUDEBOX_ROOT"), app);
    let recorded = std::fs::read(call.path("CLAUDE_CONFIG_DIR").join("project-root")).unwrap();
    assert_eq!(recorded, [app.as_os_str().as_bytes(), b"\n"].concat());
    w.run(&app, ["--list"]).prints(r"~/a \xff\n\u{1b}[31m'$(x)\n");
    assert_eq!(w.gc(&[]), [] as [Value; 0]);
}

#[test]
fn ids_are_pinned() {
    let w = World::new();
    let id = |args: &[&str], base: &str| {
        let info =
            w.command(Path::new("/"), args).args(["--info", "--json"]).env("CLAUDE_CONFIG_DIR", base).run().json();
        name(Path::new(info["instance"].as_str().unwrap())).to_owned()
    };
    // printf / | sha256sum
    assert_eq!(id(&[], ""), "8a5edab282632443");
    // printf '/\0review\0' | sha256sum
    assert_eq!(id(&["--instance", "review"], ""), "710cca50c71952c1");
    // printf '/\0\0/no/such/base' | sha256sum
    assert_eq!(id(&[], "/no/such/base/"), "3ed9f07baf71644b");
}

#[test]
fn a_git_that_points_at_another_checkout_is_a_project_of_its_own() {
    let w = World::new();
    let victim = w.repo("work/victim");
    let submodule = w.submodule();
    let hub = w.hub();
    w.worktree(&victim, "linked");
    remove(w.worktree(&victim, "deleted"));
    w.config(
        "[[project]]\npath = '~'\nenv = { TOKEN = 'hush' }\n[[project]]\npath = '~/downloads'\nenv = { TOKEN = false }",
    );
    // An archive is unpacked some time after the checkout was made.
    std::thread::sleep(std::time::Duration::from_millis(30));
    let git = victim.join(".git");
    let git_dirs = [
        &git,
        &git.join("worktrees/linked"),
        &git.join("worktrees/deleted"),
        &submodule.join("../.git/modules/s"),
        &hub.join("../.bare"),
    ];
    let mut archives: Vec<_> = (0..)
        .zip(git_dirs)
        .map(|(n, dir)| write(w.home.join(format!("downloads/{n}/.git")), format!("gitdir: {}", dir.display())))
        .collect();
    archives.push(w.folder("downloads/link").join(".git"));
    symlink(&git, archives.last().unwrap()).unwrap();
    write(w.home.join("downloads/common/.git/gitdir"), "../.git");
    archives
        .push(write(w.home.join("downloads/common/.git/commondir"), git.to_str().unwrap()).parent().unwrap().into());
    for archive in archives.iter().map(|dot_git| dot_git.parent().unwrap()) {
        let call = w.run(archive, NO_ARGS).says("a project of its own").call();
        assert_eq!((&*call.path("CLAUDEBOX_ROOT"), call.var("TOKEN")), (archive, None));
    }
}

#[test]
fn a_worktree_moved_by_hand_and_a_separate_git_dir_keep_their_repository() {
    let w = World::new();
    let app = w.repo("app");
    assert_root(&w, &rename(w.worktree(&app, "linked"), w.home.join("moved")), &app);
    w.git(&w.home, "init -q --separate-git-dir=separate.git checkout");
    assert_root(&w, &w.home.join("checkout"), &w.home.join("separate.git"));
}

#[test]
fn head_may_be_a_link_even_to_a_branch_with_no_file() {
    let w = World::new();
    let app = w.repo("app");
    w.git(&app, "pack-refs --all");
    remove(app.join(".git/HEAD"));
    symlink("refs/heads/main", app.join(".git/HEAD")).unwrap();
    assert_root(&w, &mkdir(app.join("src")), &app);
}

#[test]
fn jj_marks_a_root_and_its_workspaces_share_one() {
    let w = World::new();
    for main in [w.folder("native"), w.repo("colocated")] {
        mkdir(main.join(".jj/repo/store"));
        let pointers = [format!("../../{}/.jj/repo", name(&main)), format!("{}/.jj/repo", main.display())];
        let instance = w.launch(&mkdir(main.join("src")));
        for (n, pointer) in pointers.iter().enumerate() {
            let workspace = w.folder(format!("{}-{n}", name(&main)));
            write(workspace.join(".jj/repo"), pointer);
            assert_root(&w, &mkdir(workspace.join("src")), &main);
            assert_eq!(w.launch(&workspace), instance);
        }
    }
}

#[test]
fn a_git_dir_may_name_itself_as_the_common_one() {
    let w = World::new();
    let app = w.repo("app");
    write(app.join(".git/commondir"), ".");
    w.run(&app, NO_ARGS).ok().quiet();
    assert_root(&w, &mkdir(app.join("sub")), &app);
}
