package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// createFile writes a new file. It never overwrites, nor follows a link at path.
func createFile(path string, text []byte, mode fs.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if errors.Is(err, fs.ErrExist) {
		return taken(path)
	} else if err != nil {
		return err
	}
	if err := fill(file, text); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

func taken(path string) error { return fmt.Errorf("%s exists already, and is left as it is", path) }

// replaceFile puts text in a file's place in one step, once approve has passed a copy of it.
func replaceFile(path string, text []byte, approve func(copyPath string) error) error {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	info, err := os.Stat(target)
	if err != nil {
		return err
	}
	// The dot hides the copy from a host that loads the project meanwhile.
	file, err := os.CreateTemp(filepath.Dir(target), ".*"+filepath.Ext(path))
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(file.Name()) }()
	if err := errors.Join(file.Chmod(info.Mode().Perm()), fill(file, text)); err != nil {
		return err
	}
	if err := approve(file.Name()); err != nil {
		return err
	}
	return os.Rename(file.Name(), target)
}

func fill(file *os.File, text []byte) error {
	_, err := file.Write(text)
	return errors.Join(err, file.Sync(), file.Close())
}
